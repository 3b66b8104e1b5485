"""A simulation as layers."""

from ...core.data import Calibration
from ...settings.simulation import RenderSettings, SimulationSettings
from ...simulation import render, simulate, zone_labels
from .movies import movie_layer
from .placement import Placement
from .record import metadata
from .show import LayerData
from .tracks import tracks_layer

MOVIE, ZONES, TRACKS = "Simulated movie", "Simulated zones", "Simulated tracks"


def simulated_layers(
    settings: SimulationSettings, camera: RenderSettings | None = None
) -> list[LayerData]:
    """The movie (with a `camera`), any relay or leader zones as Labels, and the tracks."""
    tracks = simulate(**settings.model_dump())
    layers = []
    if camera is not None:
        layers.append(movie_layer(render(tracks, **camera.model_dump()), name=MOVIE))
    if settings.relay or settings.zones:
        options = Placement.alone(Calibration.of(tracks)).options("yx")
        options |= {"name": ZONES, "opacity": 0.3, "metadata": metadata("zones")}
        layers.append((zone_labels(settings), options, "labels"))
    return [*layers, tracks_layer(tracks, name=TRACKS)]
