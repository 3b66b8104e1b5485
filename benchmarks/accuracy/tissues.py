"""Crawling cells with known laws, and with none. Each seed draws its own scene."""

import numpy as np
from scipy import signal

import napari_infoflow as nif
from napari_infoflow.settings.simulation import SimulationSettings
from napari_infoflow.simulation import PRESETS

from .scenes import SmoothFlow, about, as_array, as_tracks, bare, chance

VARIED = (
    *("speed", "persistence", "position_noise", "radius", "align", "turn", "turn_radius"),
    *("exclusion_radius", "exclusion_speed"),
)


def drawn(preset, seed, **changes):
    """A preset with 0.6 to 1.7 times its cells, and density, length, rates and ranges ±20%."""
    rng, scene = chance(seed, "settings"), PRESETS[preset].model_dump() | changes
    size = np.exp(rng.uniform(np.log(0.6), np.log(1.7)))
    scene |= {name: about(rng, scene[name]) for name in VARIED}
    scene |= {name: round(size * scene[name]) for name in ("n_agents", "leaders")}
    scene["box"] *= np.sqrt(size / about(rng, 1))
    scene["frames"] = round(about(rng, scene["frames"]))
    return SimulationSettings(**scene | {"seed": seed})


def tissue(preset, seed, **changes):
    """Tracks that hold only what a microscope gives, and the settings that made them."""
    settings = drawn(preset, seed, **changes)
    return bare(nif.simulate(**settings.model_dump())), settings


def walkers(seed, **changes):
    """Crawling cells that ignore each other."""
    return tissue("Crawling flock", seed, radius=0, burn_in=0, **changes)[0]


def _carried(seed, velocity, start=lambda places, box: places, periodic=False, settling=0):
    """Walkers at speed 1 that ``velocity(places, box)`` carries too. It is called once a frame."""
    own = walkers(seed, speed=1, position_noise=0, frames=100 + settling)
    box, path, rng = own.attrs["box"], as_array(own), chance(seed, "errors")
    places = [start(path[0], box)]
    for step in np.diff(np.unwrap(path, period=box, axis=0), axis=0):
        places.append(places[-1] + step + velocity(places[-1], box))
    places = np.array(places[settling:])
    places += rng.normal(0, about(rng, 0.3), places.shape)
    return as_tracks(places, box=box if periodic else None)


def _in_random_flow(kind, seed):
    rng, box = chance(seed, "flow"), drawn("Crawling flock", seed).box
    flow = SmoothFlow(rng, box, rng.uniform(30, 70), about(rng, 1.5), kind)
    memory = np.exp(-1 / about(rng, 20))

    def velocity(places, box):
        flow.age(memory)
        return flow.at(places + flow.at(places) / 2)  # the midpoint rule keeps cells in eddies

    return _carried(seed, velocity, periodic=True, settling=20)


def eddies(seed):
    """A smooth random flow of 1.5 px a frame, which lasts 20 frames and keeps the density."""
    return _in_random_flow("eddies", seed)


def sources_and_sinks(seed):
    """The same with no swirl at all, so that cells gather in the sinks."""
    return _in_random_flow("sources", seed)


def drawn_to_a_point(seed):
    """Every cell climbs the same gradient, and slows within 30 px of its top."""
    rng = chance(seed, "point")
    top, speed, core = rng.uniform(0.3, 0.7, 2), about(rng, 1), about(rng, 30)

    def velocity(places, box):
        offset = top * box - places
        return speed * offset / np.hypot(np.linalg.norm(offset, axis=1, keepdims=True), core)

    return _carried(seed, velocity)


def spreading_colony(seed):
    """A disc of cells that swells evenly, to about twice its width."""
    rate = about(chance(seed, "colony"), 0.007)

    def disc(places, box):
        radius, angle = 0.4 * np.sqrt(box * places[:, :1]), 2 * np.pi * places[:, 1] / box
        return radius * np.column_stack([np.sin(angle), np.cos(angle)])

    return _carried(seed, lambda places, box: rate * places, disc)


def wound(seed):
    """Two sheets that close a gap at y = 0. Cells are faster the nearer they are to its edges."""
    rng = chance(seed, "wound")
    edge, speed, depth = about(rng, 130), about(rng, 1.5), about(rng, 80)

    def parted(places, box):
        y = places[:, 0] - box / 2
        return np.column_stack([y + np.sign(y) * edge, places[:, 1]])

    def velocity(places, box):
        nonlocal edge
        y, edge = places[:, :1], max(edge - speed, 0)
        inward = speed * (edge > 0) * np.exp(-np.maximum(abs(y) - edge, 0) / depth)
        return -np.sign(y) * inward * [1, 0]

    return _carried(seed, velocity, parted)


def anchored(seed):
    """Evenly spaced cells, each of which crawls about its own anchor."""
    own, rng = walkers(seed, speed=1, position_noise=0), chance(seed, "anchors")
    steps = np.diff(np.unwrap(as_array(own), period=own.attrs["box"], axis=0), axis=0)
    side, kept = int(np.sqrt(steps.shape[1])), rng.uniform(0.6, 0.95)
    anchors = np.mgrid[:side, :side].reshape(2, -1).T * about(rng, 23)
    offsets = signal.lfilter([1], [1, -kept], steps[:, : side**2], axis=0)
    places = anchors + rng.normal(0, 3, anchors.shape) + offsets
    return as_tracks(places + rng.normal(0, 0.3, places.shape))


def islands(seed):
    """A few cells on each of 16 printed discs, whose rims turn them back."""
    rng = chance(seed, "islands")
    radius, each = rng.uniform(15, 40), rng.integers(4, 10)
    centres = np.mgrid[:4, :4].reshape(2, -1).T.repeat(each, 0) @ [1, 1j] * 4 * radius
    place, heading, path = 0 * centres, rng.uniform(-np.pi, np.pi, len(centres)), []
    for _ in range(150):
        heading += rng.normal(0, 0.6, len(place))
        place = place + 1.5 * np.exp(1j * heading)
        heading = np.where(abs(place) > radius, np.pi + 2 * np.angle(place) - heading, heading)
        place /= np.maximum(abs(place) / radius, 1)
        path.append(centres + place)
    places = np.stack([np.imag(path[50:]), np.real(path[50:])], axis=-1)
    return as_tracks(places + rng.normal(0, 0.3, places.shape))


def _stimulated(seed, stimulus):
    """Slow cells whose `glow` answers, each in its own way, pulses that start at random places.

    ``stimulus(distance, age)`` is a pulse's strength. One starts every 8 frames or so.
    """
    tracks, rng = walkers(seed, speed=0.2, frames=150), chance(seed, "pulses")
    box = tracks.attrs["box"]
    places = np.unwrap(as_array(tracks), period=box, axis=0)
    frames, n, _ = places.shape
    drive, t = np.zeros((frames, n)), np.arange(frames)[:, None]
    for onset in rng.uniform(-30, frames, round((frames + 30) / about(rng, 8))):
        distance = np.linalg.norm(places - rng.uniform(0, box, 2), axis=2)
        drive += stimulus(distance, t - onset) * (t >= onset)
    kept, level = np.exp(-1 / about(rng, 3, n)), np.zeros((frames, n))
    for frame in range(1, frames):
        level[frame] = kept * level[frame - 1] + (1 - kept) * drive[frame]
    glow = (1 + about(rng, 1, n) * level + rng.normal(0, 0.05, level.shape)) * rng.uniform(1, 3, n)
    return as_tracks(places, glow=glow)


def pulsed_patches(seed):
    """Patches about 100 px wide are lit for 3 frames."""
    rng = chance(seed, "patches")
    sigma, length = about(rng, 45), about(rng, 3)
    return _stimulated(seed, lambda d, age: np.exp(-((d / sigma) ** 2) / 2) * (age < length))


def imposed_waves(seed):
    """Rings of stimulus spread at 3 to 12 px a frame, and fade over 200 px."""
    rng = chance(seed, "waves")
    speed, length, extent = rng.uniform(3, 12), about(rng, 2), about(rng, 200)
    return _stimulated(
        seed, lambda d, age: np.exp(-(((age - d / speed) / length) ** 2) / 2 - d / extent)
    )
