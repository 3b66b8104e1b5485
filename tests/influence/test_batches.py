"""Pairs and samples are made in batches, whose size must change nothing."""

import numpy as np
import pytest

import napari_infoflow as nif
from napari_infoflow.influence.agents import groups, nearby
from napari_infoflow.influence.agents.columns import Model


@pytest.mark.parametrize(("inner", "box"), [(0, 0), (0.7, 0), (0, 6)])
@pytest.mark.parametrize("batch", [(5, 100), (1000, 3), (10**5, 4096)])
def test_the_pairs_are_those_of_a_plain_loop(monkeypatch, batch, inner, box):
    monkeypatch.setattr(nearby, "_BATCH_TARGETS", batch[1])
    monkeypatch.setattr(nearby, "_BATCH_PAIRS", batch[0])
    rng, starts = np.random.default_rng(0), np.array([0, 40, 41, 100, 102])
    points, chosen = rng.uniform(0, 6, (102, 3)), rng.random(102) < 0.7
    useful = rng.random(102) < 0.5
    points[1] = points[0]
    chosen[:2] = True
    offsets = points - points[:, None]
    apart = np.linalg.norm((offsets + 3) % 6 - 3 if box else offsets, axis=2)
    frame = starts.searchsorted(np.arange(102), "right")
    near = (frame == frame[:, None]) & (apart <= 2) & (apart >= inner) & ~np.eye(102, dtype=bool)

    found, seen = np.full(near.shape, np.nan), []
    run = nearby.FrameRun(starts, points, np.full(3, float(box)))
    for pairs in nearby.near_pairs(run, chosen, 2, inner, useful):
        found[pairs.owners, pairs.others] = np.sqrt(pairs.squared)
        seen += pairs.targets.tolist()
    np.testing.assert_allclose(
        found, np.where(near & chosen[:, None] & (chosen | useful), apart, np.nan)
    )
    assert sorted(seen) == np.flatnonzero(chosen).tolist()


def test_a_ring_holds_its_outer_edge():
    rings = nearby.as_rings(np.array([0.01, 1, 3]))
    distances = np.array([0, 0.01, 0.011, 1, 2, 3, 3.1, np.nan])
    assert rings.of(distances**2).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("held", [1, 2**26])
def test_each_agent_gets_the_regression_that_it_would_have_alone(monkeypatch, held):
    monkeypatch.setattr(groups, "_HELD_VALUES", held)
    monkeypatch.setattr(groups, "_BATCH_GROUPS", 4)
    tracks = nif.simulate(30, 80, box=130).sample(frac=0.9, random_state=0)
    agents = nif.as_agents(tracks[tracks["t"] < 2.5 * tracks["track_id"] + 10], lag=1)
    model, agent = Model(agents, np.array([15.0, 30, 50])), agents.rows.agent

    def matrices(batch):
        return list(batch.of(batch.signal).swapaxes(0, 1))

    found = dict(groups.map_groups(matrices, model, np.where(agent == 20, -1, agent), ""))
    assert 20 not in found
    assert len(found) > 20
    for n in list(found)[-12::3]:
        alone = model.grams(agent == n).of(model.signal)
        np.testing.assert_allclose(found[n], alone, rtol=1e-3, atol=1e-3)
