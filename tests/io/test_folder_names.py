"""Folders of images, whose names say where each one belongs."""

import json
from itertools import product

import numpy as np
import pytest
import tifffile

from napari_infoflow import InputError, io

SIZES = {"p": 2, "t": 4, "z": 3, "c": 2}


def save(folder, values, **options):
    """An image for each name, filled with its value."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in values.items():
        tifffile.imwrite(folder / f"{name}.tif", np.full((2, 5), value, np.uint16), **options)
    return folder


def save_grid(folder, name_of, sizes):
    """Returns the values by position, time, plane and channel."""
    truth = 1 + np.arange(np.prod(shape := [sizes.get(a, 1) for a in "ptzc"])).reshape(shape)
    save(folder, {name_of(*at): truth[at] for at in np.ndindex(*shape)})
    return truth


def read_grid(folder, names=None):
    scenes = []
    for scene in range(io.open_image(folder, names=names).scenes):
        image = io.open_image(folder, scene=scene, names=names).isel(y=0, x=0)
        scenes.append(
            image.expand_dims([a for a in "tzc" if a not in image.dims]).transpose(*"tzc")
        )
    return np.array(scenes)


def frames(folder, **settings):
    return io.read_stack(folder, **settings)[:, 0, 0].values.tolist()


def numbered(word):
    return lambda n, width, first: f"{word}{n + first:0{width}}"


def listed(*words):
    return lambda n, *_: words[n]


KNOWN = {
    "p": [*map(numbered, ["pos", "Position_", "s", "XY", "site-", "P"]), listed("A01", "B01")],
    "t": [*map(numbered, ["t", "T", "time_", "frame"]), lambda n, *_: f"{5 * n}min"],
    "z": [*map(numbered, ["z", "Z=", "plane"])],
    "c": [*map(numbered, ["c", "ch", "w", "Channel"]), listed("Cy5", "GFP")],
}
UNKNOWN = [
    *map(numbered, ["", "", "f", "m", "img", "k_"]),
    listed("ant", "bee", "cat", "dog"),
    listed(*"abde"),
]


@pytest.mark.parametrize("seed", range(120))
def test_any_naming_reads_back_exactly_or_is_asked_about(tmp_path, seed):
    rng = np.random.default_rng(seed)
    axes = list(rng.permutation(["t", *(axis for axis in "pzc" if rng.random() < 0.6)]))
    known = {axis: rng.random() < 0.7 for axis in axes}
    styles = {axis: rng.choice(KNOWN[axis] if known[axis] else UNKNOWN) for axis in axes}
    width, first, joint = rng.choice([1, 3]), rng.integers(2), rng.choice(["_", "-", " ", "."])
    start = rng.choice(["", "exp7_", "20240105_HeLa_20x_", "v1.2 "])

    def name_of(*at):
        place = dict(zip("ptzc", at, strict=True))
        return start + joint.join(styles[axis](place[axis], width, first) for axis in axes)

    truth = save_grid(tmp_path, name_of, {axis: SIZES[axis] for axis in axes})
    try:
        found = read_grid(tmp_path)
    except io.UnknownNamesError:
        assert not all(known.values())
        assert len(axes) > 1 or styles["t"](0, 1, 0).isalpha()
        found = read_grid(tmp_path, "".join(axes))
    np.testing.assert_array_equal(found, truth)


@pytest.mark.parametrize(
    ("axes", "name"),
    [
        ("tzc", "img_{t:09}_{dye}_{z:03}"),
        ("ptzc", "img_channel{c:03}_position{p:03}_time{t:09}_z{z:03}"),
        ("ptzc", "r02c03f{p:02}p{z:02}-ch{c}sk{t}fk1fl1"),
        ("ptzc", "r02c{p:02}f01p{z:02}-ch{c}sk{t}fk1fl1"),
        ("pt", "VID7_B2_{p}_00d{t:02}h00m"),
        ("ptc", "{dye}_B{p}_1_2024y01m05d_{t:02}h30m"),
        ("ptc", "exp 3_w{c}{dye}_s{p}_t{t}"),
        ("ptzc", "plate_B02_T{t:04}F{p:03}L01A{c:02}Z{z:02}C{c:02}"),
        ("ptzc", "Position{p:03}_t{t:02}_z{z}_ch{c:02}"),
        ("pt", "P{p}_T{t}"),
        ("ptzc", "x_w{c}_pos{p}_z{z}_t{t}"),
        ("tc", "t{t}_ch{c}_{c}00ms_2024-01-05_14-{t:02}-0{c}"),
        ("tz", "{t}{z}_t{t}_z{z}"),
    ],
)
def test_conventions_need_no_question(tmp_path, axes, name):
    def name_of(p, t, z, c):
        return name.format(p=p + 1, t=t + 8, z=z, c=c + 1, dye=["Cy5", "Phase contrast"][c])

    truth = save_grid(tmp_path, name_of, {axis: SIZES[axis] for axis in axes})
    np.testing.assert_array_equal(read_grid(tmp_path), truth)


@pytest.mark.parametrize(
    ("names", "interval"),
    [
        (["0s", "0.25s", "0.5s", "0.75s", "1s"], 0.25),
        (["a_-1,5 min", "a_0 min", "a_1,5 min", "a_3 min"], 90),
        (["x_30min", "x_1h", "x_1h30min", "x_2h"], 1800),
        (["00d22h00m", "00d23h00m", "01d00h00m"], 3600),
        (["20231231_235940", "20231231_235950", "20240101_000000"], 10),
        (["0", "0.5", "1", "1.5"], None),
        (["20240105_000001", "20240105_000002", "20240105_000003"], None),
        (["exp1.8", "exp1.9", "exp1.10", "exp1.11"], None),
        (["well_C_1", "well_C_2", "well_C_3"], None),
        (["p1", "p2", "p3"], None),
        (["3", "10", "12", "40", "95"], None),
    ],
)
def test_one_number_gives_the_order_and_a_time_the_interval(tmp_path, names, interval):
    stack = io.read_stack(save(tmp_path, {name: n for n, name in enumerate(names)}))
    assert stack[:, 0, 0].values.tolist() == list(range(len(names)))
    assert (stack.frame_interval, stack.time_unit) == (
        (interval, "s") if interval else (1, "frame")
    )


def test_no_step_spans_a_gap(tmp_path):
    hours = save(tmp_path / "a", {f"V_B2_1_00d{h:02}h00m": h for h in (1, 2, 3, 5, 6)})
    assert (frames(hours), io.read_stack(hours).frame_interval) == ([1, 2, 3, 0, 5, 6], 3600)
    numbers = [1, 2, 3, 4, 51, 52, 53]
    assert frames(save(tmp_path / "b", {n: n for n in numbers})) == [1, 2, 3, 4, 0, 51, 52, 53]
    paused = save(tmp_path / "c", {f"{n}min": n for n in numbers})
    with pytest.raises(InputError, match=r"0, 4 \(60 s apart\) or .* 4, 7 \(60 s"):
        frames(paused)
    assert frames(paused, frames=(4, 7)) == [51, 52, 53]


@pytest.mark.parametrize("ends", [("a", "b"), ("_1", "_2"), ("_A", "_B")])
def test_pairs_of_images_are_no_time_lapse(tmp_path, ends):
    save(tmp_path, {f"run{n:03}{end}": n for n, end in product((1, 2, 3), ends)})
    with pytest.raises(io.UnknownNamesError, match="3 pairs of images, which is no time-lapse"):
        io.read_stack(tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "{word}_{t}",
        "{word}_B2_1_00d0{t}h00m",
        "C0{p}_t{t}",
        "drug_{p}min_t{t}",
        "embryo{p}_z{t}",
        "{p}.00{t}",
        "{p}.{t}",
    ],
)
def test_what_could_be_several_movies_is_asked_about(tmp_path, name):
    names = [name.format(p=p, t=t, word=["ctrl", "ko"][p - 2]) for p in (2, 3) for t in range(3)]
    save(tmp_path, {name: n for n, name in enumerate(names)})
    with pytest.raises(io.UnknownNamesError, match="Name parts") as caught:
        io.read_stack(tmp_path)
    assert len(caught.value.parts) == 2
    assert frames(tmp_path, names="pt", scene=1) == [3, 4, 5]
    with pytest.raises(InputError, match="stand for the same image"):
        frames(tmp_path, names="it")


def test_a_last_frame_that_lacks_a_channel_is_left_out(tmp_path):
    save(tmp_path, {f"t{t}_c{c}": t for t in range(4) for c in range(2)})
    (tmp_path / "t3_c1.tif").unlink()
    assert frames(tmp_path) == [0, 1, 2]
    (tmp_path / "t1_c0.tif").unlink()
    with pytest.raises(InputError, match="lack a file"):
        frames(tmp_path)


def test_micro_manager_s_position_folders_with_a_stamp_in_each_file(tmp_path):
    for p, t in product(range(2), range(3)):
        tags = json.dumps({"ElapsedTime-ms": 250 * t + p, "PixelSizeUm": 0.5})
        name = f"img_{t:09}_GFP_000"
        save(tmp_path / f"Pos{p}", {name: 10 * p + t}, extratags=[(51123, "s", 0, tags)])
    stack = io.read_stack(tmp_path, scene=1)
    assert (frames(tmp_path, scene=1), stack.frame_interval) == ([10, 11, 12], 0.25)
    assert stack.pixel_size == 0.5
