import numpy as np
import pytest
import tifffile

from napari_infoflow.analyses import Settings
from napari_infoflow.pipeline import analyze, exports
from napari_infoflow.simulation import render, simulate


@pytest.fixture(scope="session")
def tracks():
    return simulate(70, 40, 192, 48, 2, seed=1)


@pytest.fixture(scope="session")
def movie(tracks):
    """Not square, so that swapped axes show."""
    return render(tracks).values[:, :160]


@pytest.fixture(scope="session")
def movie_file(movie, tmp_path_factory):
    """Two channels, at 0.5 µm and 30 s. The second one is a wave of brightness."""
    path = tmp_path_factory.mktemp("movie") / "movie.tif"
    t, _, x = np.indices(movie.shape)
    wave = 100 + 50 * np.sin((x - 6 * t) / 20) + np.random.default_rng(0).normal(0, 9, t.shape)
    metadata = {"axes": "TCYX", "unit": "um", "finterval": 30}
    channels = np.stack([movie, wave], 1).astype(np.uint16)
    tifffile.imwrite(path, channels, imagej=True, resolution=(2, 2), metadata=metadata)
    return path


@pytest.fixture(scope="session")
def movie_result(movie_file):
    mask = np.ones((160, 192), bool)
    mask[:40, :60] = False
    extras = {"vorticity": {}, "kymograph": {"axis": "y"}}
    return analyze(movie_file, Settings(flow={"window": 16}, extras=extras), mask=mask)


@pytest.fixture(scope="session")
def track_result(tracks):
    extras = {"strongest_links": {"count": 3}, "influence_by_direction": {}}
    return analyze(tracks, Settings(extras=extras))


@pytest.fixture
def without_plots(monkeypatch):
    """Drawing takes most of an export's time, and has its own tests."""
    monkeypatch.setattr(exports, "figures", lambda result: {})


@pytest.fixture
def track_file(tmp_path):
    def write(name, seed=0):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        simulate(40, 25, 150, 45, 2, seed=seed).to_csv(path, index=False)
        return path

    return write
