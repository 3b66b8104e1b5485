import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import entr

from napari_infoflow import InputError, intrinsic_information, modes, simulate
from napari_infoflow.info.intrinsic import table_modes
from napari_infoflow.simulation import PRESETS


def table_of(*outcomes):
    table = np.zeros((4, 4, 4))
    np.add.at(table, tuple(np.array([list(map(int, outcome)) for outcome in outcomes]).T), 1)
    return table


def conditional_information(joint):
    """I(X; Y | Z) of tables [..., x, y, z]."""
    terms = [entr(joint.sum(axes, keepdims=True)) for axes in (-3, -2, (-3, -2), ())]
    xz, yz, z, xyz = (term.sum((-3, -2, -1)) for term in terms)
    return (xz + yz - z - xyz) / np.log(2)


@st.composite
def tables(draw):
    shape = draw(st.tuples(*[st.integers(1, 7)] * 3))
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    shares = rng.dirichlet(np.full(np.prod(shape), draw(st.sampled_from([0.05, 0.5, 5]))))
    return rng.multinomial(2000, shares).reshape(shape)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (table_of("000", "011", "101", "110"), (0, 1, 0)),
        (table_of("000", "111"), (1, 0, 0)),
        (table_of("000", "001", "110", "111"), (1, 1, 1)),
        (table_of("000", "011", "101", "110", "222", "222", "333", "333"), (1.5, 0.5, 0)),
    ],
)
def test_exact_tables(table, expected):
    found = table_modes(table)
    assert (found.tdmi, found.te, intrinsic_information(table)) == pytest.approx(expected, abs=1e-9)


@given(tables())
def test_intrinsic_lies_below_both_measures_and_any_other_channel(table):
    found, n = table_modes(table), table.shape[2]
    assert 0 <= found.intrinsic <= min(found.tdmi, found.te)
    channels = np.random.default_rng(0).dirichlet(np.full(n, 0.1), (200, n))
    blurred = np.einsum("xyz,czk->cxyk", table / table.sum(), channels)
    assert found.intrinsic <= conditional_information(blurred).min() + 1e-7


@given(tables())
def test_labels_do_not_matter(table):
    rng = np.random.default_rng(0)
    relabelled = table[np.ix_(*map(rng.permutation, table.shape))]
    assert intrinsic_information(relabelled) == pytest.approx(
        intrinsic_information(table), abs=1e-6
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_binary_condition_matches_a_scan_of_all_channels(seed):
    joint = np.random.default_rng(seed).dirichlet(np.full(18, 0.7)).reshape(3, 3, 2)
    first = np.stack(np.meshgrid(*[np.linspace(0, 1, 201)] * 2), -1).reshape(-1, 2)
    blurred = np.einsum("xyz,czk->cxyk", joint, np.stack([first, 1 - first], -1))
    assert intrinsic_information(joint) == pytest.approx(
        conditional_information(blurred).min(), abs=2e-5
    )


@pytest.mark.filterwarnings("ignore")
def test_never_above_dit():
    import dit

    for joint in np.random.default_rng(1).dirichlet(np.full(216, 0.3), 3).reshape(3, 6, 6, 6):
        distribution = dit.Distribution.from_ndarray(joint)
        theirs = dit.multivariate.intrinsic_total_correlation(distribution, [[0], [1]], [2])
        assert intrinsic_information(joint) <= theirs + 1e-5


@pytest.mark.parametrize(
    ("kind", "forward", "backward", "positive"),
    [
        ("A", (0.119, 0.119, 0.119), (0, 0), [False, False]),
        ("B", (0.234, 0.288, 0.234), (0, 0), [True, False]),
        ("C", (0.106, 0.101, 0.101), (0.0164, 0.0005), [False, True]),
        ("D", (0.172, 0.163, 0.160), (0.0259, 0.0008), [True, True]),
    ],
)
def test_the_reviews_table(kind, forward, backward, positive):
    preset = next(settings for name, settings in PRESETS.items() if f"Type {kind}" in name)
    tracks = simulate(**preset.model_dump() | {"frames": 2_000_000})
    leader, follower = tracks.heading.to_numpy().reshape(-1, 2).T
    there, back = modes(leader, follower, circular=True), modes(follower, leader, circular=True)
    assert (there.tdmi, there.te, there.intrinsic) == pytest.approx(forward, abs=0.01)
    assert (back.tdmi, back.te) == pytest.approx(backward, abs=0.003)
    assert [there.synergistic > 0.001, there.shared > 0.001] == positive


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (np.ones((2, 2)), "axes"),
        (np.zeros((2, 2, 2)), "empty"),
        (np.full((2, 2, 2), np.nan), "missing"),
        (-np.ones((2, 2, 2)), "negative"),
        (np.arange(4e4).reshape(2, 2, -1), "too large"),
    ],
)
def test_bad_tables_are_named(table, cause):
    with pytest.raises(InputError, match=cause):
        intrinsic_information(table)
