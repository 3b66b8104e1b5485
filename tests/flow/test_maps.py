import numpy as np
import pytest
from scipy import ndimage

import napari_infoflow as nif
from napari_infoflow.analyses import declared
from napari_infoflow.core.errors import InputError
from napari_infoflow.flow import (
    MAP_KINDS,
    flow_map,
    kymograph,
    summarise,
    time_average,
    velocity_correlation,
)

Y, X = 4.0 * np.mgrid[:1, :9, :12][1:]


def test_linear_flows_have_exact_maps_even_beside_gaps(field_of):
    vy, vx = 0.1 * Y - 0.3 * X, 0.3 * Y + 0.4 * X  # anticlockwise: the right side moves up
    vy[0, 4, 5] = vx[0, 4, 5] = np.nan
    field = field_of(vy, vx, pixel_size=0.5, frame_interval=30)
    for kind, value in ("divergence", 0.5), ("vorticity", 0.6), ("speed", np.hypot(vy, vx)):
        np.testing.assert_allclose(flow_map(field, kind), value + 0 * vy, rtol=1e-6)
    assert [flow_map(field, kind).units for kind in MAP_KINDS] == [
        "µm/s",
        "1/s",
        "1/s",
        "",
        "1/s",
        "1/s",
    ]


def test_strain_and_shear_match_an_array_of_vortices(field_of):
    (y, x), k = 4.0 * np.mgrid[:1, :40, :50][1:], 2 * np.pi / np.array([90, 140])
    sines, cosines = np.sin(k[0] * y) * np.sin(k[1] * x), np.cos(k[0] * y) * np.cos(k[1] * x)
    vy, vx = -k[1] * np.sin(k[0] * y) * np.cos(k[1] * x), k[0] * np.cos(k[0] * y) * np.sin(k[1] * x)
    exact = {"strain": 2 * k.prod() * cosines, "shear": (k[1] ** 2 - k[0] ** 2) * sines}
    for kind, value in exact.items():
        found = flow_map(field_of(vy, vx), kind)
        np.testing.assert_allclose(found[:, 1:-1, 1:-1], value[:, 1:-1, 1:-1], rtol=0.05, atol=1e-9)


def test_strain_and_shear_of_a_filmed_flow(spots):
    start = np.random.default_rng(0).uniform(-150, 150, (1500, 2))
    gradient = np.array([[-0.01, 0.004], [0.012, 0.02]])  # of (vy, vx) along (y, x)
    field = nif.piv(spots(128 + np.array([start, start + start @ gradient.T]), (256, 256)))
    for kind, value in ("strain", 0.03), ("shear", 0.016):
        assert float(flow_map(field, kind).median()) == pytest.approx(value, rel=0.05)


def test_a_time_average_skips_missing_vectors(field_of):
    vx = np.concatenate([X, 3 * X, np.where(Y > 8, np.nan, 8 * X)])
    vx[:, 0, 0] = np.nan
    field = field_of(0 * vx, vx)
    np.testing.assert_allclose(
        time_average(field)["vx"], np.where(Y > 8, 2 * X, 4 * X) + 0 * vx[:1]
    )
    mean = declared("time_average").run(field, None, None, {"quantity": "strain"})
    assert mean["strain"][-1, 5] == 2 and mean["frames"][:, 0].values.tolist()[:4] == [0, 3, 3, 2]


def test_the_interval_of_the_correlation_length_covers_that_of_a_long_movie(field_of):
    noise = np.random.default_rng(0).normal(size=(2, 40 * 24, 30, 30))
    velocity = ndimage.gaussian_filter(noise, (0, 0.7, 2, 2), mode="wrap")
    true = velocity_correlation(field_of(*velocity)).attrs["length"]
    parts = [velocity_correlation(field_of(*part)).attrs for part in np.split(velocity, 40, 1)]
    assert sum(part["low"] < true < part["high"] for part in parts) >= 35
    assert max(part["high"] / part["low"] for part in parts) < 1.3
    assert np.isnan(velocity_correlation(field_of(*velocity[:, :2])).attrs["low"])


def test_order_is_one_for_a_common_direction_and_low_for_opposed_ones(field_of):
    np.testing.assert_allclose(flow_map(field_of(1 + X, 2 + 2 * X), "order"), 1, rtol=1e-5)
    stripes = flow_map(field_of(0 * X, (-1) ** (X / 4)), "order")
    np.testing.assert_allclose(stripes[..., 1:-1], 1 / 3, rtol=1e-5)


def test_a_lone_vector_has_only_a_speed(field_of):
    lone = np.where((Y == 8) & (X == 8), 1, np.nan)
    assert [flow_map(field_of(lone, lone), kind).count() for kind in MAP_KINDS] == [
        1,
        0,
        0,
        0,
        0,
        0,
    ]


def test_a_kymograph_averages_across_its_axis(field_of):
    field = field_of(Y, X)
    np.testing.assert_allclose(kymograph(field, "x", "vx"), X[:, 0])
    np.testing.assert_allclose(kymograph(field, "y"), np.hypot(Y, X).mean(2))
    with pytest.raises(InputError, match="along y or x"):
        kymograph(field, "z")
    with pytest.raises(InputError, match="Choose from"):
        kymograph(field, "x", "colour")


def test_the_correlation_length_of_a_known_field(field_of):
    rng = np.random.default_rng(0)
    velocity = ndimage.gaussian_filter(rng.normal(size=(2, 20, 80, 100)), (0, 0, 2, 2), mode="wrap")
    velocity[:, rng.random(velocity.shape[1:]) < 0.3] = np.nan
    curve = velocity_correlation(field_of(*velocity + 5))
    assert curve[0] == 1
    assert curve.attrs["length"] == pytest.approx(2 * 2 * 4, rel=0.04)  # exp(-r² / 4σ²)


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_a_field_without_fluctuations_has_no_length(field_of, value):
    assert np.isnan(velocity_correlation(field_of(0 * X + value, 0 * X)).attrs["length"])


def test_a_field_made_elsewhere_is_summarised(field_of):
    summary = summarise(field_of(np.where(X < 36, 3, np.nan), 4 + 0 * X))
    assert (summary.valid, summary.rejected, summary.median_speed) == (0.75, 0.25, 5)
    assert "5 px/frame" in str(summary)
