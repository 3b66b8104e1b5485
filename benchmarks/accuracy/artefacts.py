"""What microscopes and trackers do to tracks. Each takes tracks in a periodic box, and a seed."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

import napari_infoflow as nif

from .scenes import about, as_array, as_tracks, chance, drifting


def opened(tracks):
    """A field of view with no box: a cell that wraps round starts a new track."""
    return _split(tracks, _wraps(tracks))


def undeclared_box(tracks, seed):
    """Tracks that still wrap round, with nothing to say so."""
    return as_tracks(as_array(tracks))


def _wraps(tracks):
    places = as_array(tracks)
    return (abs(np.diff(places, axis=0, prepend=places[:1])) > tracks.attrs["box"] / 2).any(2)


def _split(tracks, starts):
    """A new track wherever (time, cell) `starts` is true, and no box."""
    ids = np.arange(starts.shape[1]) + starts.shape[1] * starts.cumsum(0)
    return as_tracks(as_array(tracks)).assign(track_id=ids.ravel())


def _wobbling(tracks, factors):
    """Each frame, as complex numbers round the middle of the field, times its factor."""
    middle, view = tracks.attrs["box"] * (0.5 + 0.5j), opened(tracks)
    places = middle + (view["x"] + 1j * view["y"] - middle).to_numpy() * factors[view["t"]]
    return view.assign(y=places.imag, x=places.real)


def wobbling_zoom(tracks, seed):
    """The magnification of each frame is off by about 0.3%."""
    rng = chance(seed, "zoom")
    return _wobbling(tracks, rng.normal(1, about(rng, 0.003), tracks["t"].max() + 1))


def wobbling_rotation(tracks, seed):
    """Each frame is turned by about 0.2°."""
    rng = chance(seed, "rotation")
    angles = rng.normal(0, np.radians(about(rng, 0.2)), tracks["t"].max() + 1)
    return _wobbling(tracks, np.exp(1j * angles))


def mosaic(tracks, seed):
    """2 to 4 tiles along each axis, each placed afresh in each frame with an error of 0.5 px."""
    rng, view = chance(seed, "mosaic"), opened(tracks)
    tiles = rng.integers(2, 5, 2)
    errors = rng.normal(0, about(rng, 0.5), (view["t"].max() + 1, *tiles, 2))
    tile = (view[["y", "x"]].to_numpy() / tracks.attrs["box"] * tiles).astype(int) % tiles
    view[["y", "x"]] += errors[view["t"], *tile.T]
    return view


def repeated_frames(tracks, seed, share=1.0):
    """This share of the frames is shown twice."""
    places = as_array(tracks)
    shown = 1 + (chance(seed, "repeats").random(len(places)) < share)
    return as_tracks(places.repeat(shown, axis=0), box=tracks.attrs["box"])


def swapped_identities(tracks, seed):
    """In each frame, half the pairs that are within 6 px exchange their tracks for good."""
    rng, places, box = chance(seed, "swaps"), as_array(tracks), tracks.attrs["box"]
    within, track_of = about(rng, 6), np.arange(places.shape[1])
    for frame in places:
        pairs = KDTree(frame % box, boxsize=box).query_pairs(within, output_type="ndarray")
        for i, j in pairs[rng.random(len(pairs)) < 0.5]:
            track_of[[i, j]] = track_of[[j, i]]
        frame[track_of] = frame.copy()
    return as_tracks(places, box=box)


def merged_spots(tracks, seed):
    """Cells within 7 px are one spot, at their centre. One track goes on, and the others end."""
    within, places = about(chance(seed, "merges"), 7), as_array(tracks)
    seen = np.zeros(places.shape[:2], bool)
    for frame, shown in zip(places, seen, strict=True):
        tree = KDTree(frame)
        _, spot = connected_components(tree.sparse_distance_matrix(tree, within), directed=False)
        first = np.unique(spot, return_index=True)[1]
        frame[first] = np.transpose([np.bincount(spot, at) / np.bincount(spot) for at in frame.T])
        shown[first] = True
    return _split(as_tracks(places), _wraps(tracks) | ~seen)[seen.ravel()]


def tracked_by_trackpy(tracks, seed):
    """Filmed as spots of σ 3, then found and linked by trackpy.

    Spots that are told apart when close seem to pull each other; those that are not, to push.
    """
    import trackpy

    trackpy.quiet()
    rng = chance(seed, "spots")
    sigma = about(rng, 3)
    diameter = 2 * round(1.5 * sigma) + 1
    finding = {"minmass": 40 * sigma**2, "separation": rng.uniform(sigma, diameter + 1)}
    movie = nif.render(tracks, sigma=sigma, seed=seed, workers=1).to_numpy()
    spots = trackpy.batch(movie, diameter, characterize=False, processes=1, **finding)
    linked = trackpy.link(spots, search_range=6).rename(
        columns={"particle": "track_id", "frame": "t"}
    )
    return linked[["track_id", "t", "y", "x"]]


def _with_stuck_spots(tracks, rng, patches):
    """A tenth to a fifth more spots, which stay put in patches 100 px wide."""
    places, box = as_array(tracks), tracks.attrs["box"]
    count = round(places.shape[1] * rng.uniform(0.1, 0.2))
    centres = rng.uniform(0.2 * box, 0.8 * box, (patches, 2))[rng.integers(patches, size=count)]
    stuck = centres + about(rng, 100) * rng.uniform(-0.5, 0.5, (count, 2))
    stuck = stuck + rng.normal(0, about(rng, 0.3), (len(places), count, 2))
    return opened(as_tracks(np.concatenate([places, stuck.clip(0, 0.999 * box)], axis=1), box=box))


def debris(tracks, seed):
    """The cells drift together, past one patch of debris."""
    return _with_stuck_spots(drifting(tracks, seed), chance(seed, "debris"), 1)


def camera_dirt(tracks, seed):
    """The stage jitters by about 1 px, and up to three patches of dirt on the camera do not."""
    rng, places = chance(seed, "dirt"), as_array(tracks)
    places += rng.normal(0, about(rng, 1), (len(places), 1, 2))
    return _with_stuck_spots(as_tracks(places, box=tracks.attrs["box"]), rng, rng.integers(1, 4))
