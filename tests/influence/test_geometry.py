import numpy as np
import pytest

import napari_infoflow as nif
from benchmarks.accuracy import scenes


def test_a_flock_has_a_circular_domain():
    table = nif.influence_by_direction(nif.simulate(260, 60))
    assert (table["weight"] > 5 * table["error"]).all()
    assert "circular domain fits" in table.attrs["sentence"]


def test_cells_that_only_look_ahead():
    rng = np.random.default_rng(0)
    places, angle = [rng.uniform(0, 20, (200, 2))], rng.uniform(0, 2 * np.pi, 200)
    for _ in range(80):
        heading = np.column_stack([np.sin(angle), np.cos(angle)])
        offsets = (places[-1] - places[-1][:, None] + 10) % 20 - 10
        distance = np.linalg.norm(offsets, axis=2)
        seen = (distance < 3) & (np.einsum("ijk,ik->ij", offsets, heading) >= distance / 2)
        places.append((places[-1] + 0.2 * heading) % 20)
        angle = np.arctan2(*(seen @ heading).T) + rng.uniform(-2, 2, 200)
    table = nif.influence_by_direction(scenes.as_tracks(np.array(places)), 3, box=20)
    assert table["weight"]["ahead"] > 5 * table["weight"][["side", "behind"]].abs().max()
    assert "strongest from ahead" in table.attrs["sentence"]


def test_depth_is_measured_from_the_moving_front_and_not_from_the_image_border():
    rng = np.random.default_rng(0)
    start = np.mgrid[:300:10, :200:10].reshape(2, -1).T + rng.uniform(-2, 2, (600, 2))
    speed = 2 * start[:, 0] / 300  # a sheet that is anchored at y = 0 and stretches
    places = start + np.arange(40)[:, None, None] * np.column_stack([speed, 0 * speed])
    profile = nif.edge_profile(scenes.as_tracks(places + rng.normal(0, 0.02, places.shape)), 20)
    np.testing.assert_allclose(
        profile["speed"].loc[:240], 2 * (1 - profile.loc[:240].index / 335), atol=0.15
    )


def test_a_full_field_has_no_edge():
    with pytest.raises(nif.InputError, match="No free edge"):
        nif.edge_profile(scenes.walkers(0))
