import io
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from PIL import Image
from skimage.color import rgb2lab

import napari_infoflow as nif
from napari_infoflow.core.plot import Marker, Matrix, Plot, Series
from napari_infoflow.io.results import figures
from napari_infoflow.io.results.canvas import COLOURS, SIGNED, rendered
from napari_infoflow.io.results.scene import SCALES
from napari_infoflow.viewer.layers.findings import drawing_layer
from napari_infoflow.viewer.layers.placement import Placement
from napari_infoflow.viewer.layers.stage import Stage

# Machado, Oliveira and Fernandes (2009), on linear RGB: without red cones, and without green ones.
COLOUR_BLIND = [
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
]


@pytest.fixture(scope="module")
def slow(tracks):
    """At 2 px a frame, 0.65 µm and 30 min make 2.6 µm/h, or 0.00072 µm/s."""
    extras = {name: {} for name in ("track_statistics", "mean_squared_displacement")}
    scale = {"pixel_size": 0.65, "frame_interval": "30 min"}
    return nif.analyze(tracks, {"tracks": scale, "extras": extras})


def words(figure):
    return [text.strip() for text in ElementTree.fromstring(rendered(figure, "svg")).itertext()]


def pixels(figure):
    return np.asarray(Image.open(io.BytesIO(rendered(figure, "png", 100))).convert("RGB"), int)


def test_people_read_hours_while_the_numbers_stay_in_seconds(slow, tmp_path):
    assert slow.summary()["speed"] == pytest.approx(0.65 * 2 / 1800, rel=0.01)
    drawn = figures(slow)
    assert "Cell speed (µm/h)" in words(drawn["track_statistics_speed"])
    assert "Lag (h)" in words(drawn["mean_squared_displacement"])
    page = re.sub(r"<img.*?>", "", nif.report(slow, tmp_path / "r.html").read_text("utf-8"))
    assert "2.6 µm/h" in page and "Frames were 30 min apart" in page
    assert not re.findall(r"µm/s|\d s\b", page)


def test_a_picture_has_a_true_scale_bar_and_its_time(movie_result):
    for name in ("flow", "leaders", "vorticity"):
        figure = figures(movie_result)[name]
        FigureCanvasAgg(figure).draw()
        axes = figure.axes[0]
        (bar,) = axes.artists
        drawn = bar.size_bar.findobj(Rectangle)[0].get_window_extent().width
        assert drawn / axes.get_window_extent().width == pytest.approx(20 / (192 * 0.5))
        stamp = "10 min 00 s" if name != "vorticity" else "0 min 00 s to 19 min"
        assert "20 µm" in (said := words(figure)) and any(stamp in text for text in said)


@pytest.mark.parametrize("width", [89, 183])
def test_the_summary_has_lettered_panels_and_a_caption_that_all_fit(movie_result, width):
    figure = nif.summary_figure(movie_result, width=width)
    assert figure.get_figwidth() * 25.4 == pytest.approx(width)
    letters = "ABCDEFGHI"[: len(figure.axes)]
    assert len(letters) >= 5 and re.findall(r"\(([A-Z])\) ", figure.get_label()) == [*letters]
    assert movie_result.radius.sentence in figure.get_label()
    printed = [text.get_text() for text in figure.texts]
    assert printed[: len(letters)] == [*letters]
    assert " ".join(printed[: len(letters) - 1 : -1]) == figure.get_label()
    FigureCanvasAgg(figure).draw()
    panels = [axes.get_tightbbox() for axes in figure.axes]
    for box in (*panels, *(text.get_window_extent() for text in figure.texts)):
        assert all(figure.bbox.padded(1).contains(*corner) for corner in box.corners())
    assert all(box.count_overlaps(panels) == 1 for box in (box.padded(-1) for box in panels))
    assert len(nif.summary_figure(movie_result, caption=False).texts) == len(letters)


def test_every_figure_is_one_column_wide_with_text_that_a_journal_takes(slow):
    for figure in figures(slow).values():
        assert figure.get_figwidth() * 25.4 == pytest.approx(89)
        whole = figure.axes[0].get_tightbbox(FigureCanvasAgg(figure).get_renderer())
        assert all(figure.bbox.padded(1).contains(*corner) for corner in whole.corners())
        assert all(5 <= text.get_size() <= 8 for text in figure.findobj(Text) if text.get_text())


@pytest.mark.parametrize("confident", [False, True])
def test_the_leader_map_has_colour_only_where_the_viewer_has(movie_result, confident):
    table = movie_result.leaders
    corner = (table["x"] < 30) & (table["y"] > 50) & confident
    net = np.where(corner, 1, np.random.default_rng(0).choice([-1.0, 1], len(table)))
    table = table.assign(net=net, confidence=1.0 * corner, is_leader=False)
    stage = Stage("movie", Placement.alone(movie_result.calibration), table)
    on_screen = drawing_layer(stage, nif.analyses.LEADERS.layers(table)[0])[0]
    figure = figures(replace(movie_result, leaders=table, extras={}))["leaders"]
    picture, box = pixels(figure), figure.axes[0].get_window_extent()
    y, x = np.nonzero(np.ptp(picture[:, : int(box.x1)], axis=2) > 8)
    assert len(x) / box.width / box.height == pytest.approx(np.mean(on_screen != 0), abs=0.02)
    assert bool(figure.axes[0].child_axes) == confident  # the colour bar
    assert not confident or (x.max() < box.width / 2 and y.min() > box.height / 2)


@pytest.mark.parametrize("eye", COLOUR_BLIND)
def test_the_colour_blind_can_read_the_colours(eye):
    def seen(colours):
        linear = np.asarray(colours)[:, :3] ** 2.2 @ np.transpose(eye)
        return rgb2lab(linear.clip(0, 1) ** (1 / 2.2))

    assert (np.diff(seen(SCALES["viridis"](np.linspace(0, 1, 9)))[:, 0]) > 0).all()
    ends = [SCALES[name]([0.0, 1.0]) for name in ("fading", SIGNED)]
    for pair in (*ends, [to_rgb(COLOURS[name]) for name in ("blue", "orange")]):
        assert np.linalg.norm(np.subtract(*seen(pair))) > 23  # ten just noticeable steps


def test_a_plot_is_saved_with_the_numbers_that_it_shows(tmp_path):
    curve = Series([0, 7200, 14400], [0.001, np.nan, 0.002], [0.0005] * 3, name="=A1")
    plot = Plot("Time (s)", "Speed (µm/s)", (curve,), (Marker(3600, (0, 7200), name="Start"),))
    picture, numbers = nif.write_plot(plot, tmp_path / "a.SVG")
    assert "Speed (µm/h)" in ElementTree.parse(picture).getroot().itertext()
    table = pd.read_csv(numbers)
    assert table.pop("Series").tolist() == ["'=A1"] * 3 + ["Start"]
    assert list(table) == ["Time (h)", "Speed (µm/h)", "Plus or minus", "Span from", "Span to"]
    np.testing.assert_allclose(
        table.iloc[[2, 3]].fillna(-1), [[4, 7.2, 1.8, -1, -1], [1, -1, -1, 0, 2]]
    )

    cells = Matrix(["a", "b", "c"], [10, 20], np.arange(6).reshape(2, 3), "Count")
    table = pd.read_csv(nif.write_plot(Plot("To", "From", matrix=cells), tmp_path / "b.png")[1])
    assert table.set_index(["To", "From"])["Count"]["b", 20] == 4
    with pytest.raises(nif.InputError, match="ends in"):
        nif.write_plot(plot, tmp_path / "c.jpg")
    assert not list(tmp_path.glob("c*"))


def test_a_colour_bar_s_label_fits_beside_a_wide_picture(slow):
    leaders = slow.leaders.assign(y=slow.leaders["y"] / 9, confidence=1.0)
    figure = figures(nif.Result(leaders=leaders))["leaders"]
    (bar,) = figure.axes[0].child_axes
    FigureCanvasAgg(figure).draw()
    assert bar.get_ylabel().split() == ["Leader", "score", "(bit)"]
    assert all(figure.bbox.contains(*at) for at in bar.yaxis.label.get_window_extent().corners())
