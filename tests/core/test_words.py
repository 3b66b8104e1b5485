import numpy as np
import pint
import pytest

from napari_infoflow.core.plot import Marker, Matrix, Plot, Series
from napari_infoflow.core.units import parse_time
from napari_infoflow.core.words import clock, quantity

UNITS = pint.get_application_registry()


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        *((0.000725, "µm/s", "2.61 µm/h"), (-0.05, "µm/s", "-3 µm/min"), (20, "µm/s", "20 µm/s")),
        *((90, "s", "90 s"), (1800, "s", "30 min"), (9000, "s", "2.5 h"), (0, "s", "0 s")),
        *((1e-4, "1/s", "0.36 per h"), (0.01, "px/frame", "0.01 px/frame"), (0.5, "", "0.5")),
        *((1, "frame", "1 frame"), (2, "frame", "2 frames")),
    ],
)
def test_a_quantity_is_said_as_people_say_it(value, unit, text):
    assert quantity(value, unit) == text


@pytest.mark.parametrize("unit", ["s", "µm/s", "µm²/s"])
def test_a_quantity_keeps_its_value(unit):
    for value in 10 ** np.random.default_rng(0).uniform(-6, 6, 50):
        number, said = quantity(value, unit).split()
        back = UNITS.Quantity(float(number), said.replace("h", "hour")).m_as(unit)
        assert back == pytest.approx(value, rel=0.006)


def test_all_parts_of_a_plot_are_converted_together():
    curve = Series([0, 7200, 14400], [0.001, np.nan, 0.002], [0.0005] * 3)
    plot = Plot(
        "Time (s)", "Speed (µm/s)", (curve,), (Marker(3600, (0, 7200)),), y_limits=(0, 0.01)
    )
    shown = plot.readable().readable()
    assert (shown.x_label, shown.y_label, shown.y_limits) == ("Time (h)", "Speed (µm/h)", (0, 36))
    (curve,), (marker,) = shown.series, shown.markers
    np.testing.assert_allclose([curve.x, curve.y], [[0, 2, 4], [3.6, np.nan, 7.2]])
    np.testing.assert_allclose([*curve.margin, marker.at, *marker.span], [1.8] * 3 + [1, 0, 2])

    cells = Matrix(["a", "b"], [0, 600], np.full((2, 2), 0.05), "Speed (µm/s)", limits=(0, 0.1))
    shown = Plot("Region", "Time (s)", matrix=cells).readable().matrix
    assert (shown.label, shown.limits, shown.x) == ("Speed (µm/min)", (0, 6), ["a", "b"])
    np.testing.assert_allclose([shown.y, shown.values[0]], [[0, 10], [3, 3]])


@pytest.mark.parametrize("interval", [0.033, 0.25, 1, 2.614, 30, 59.86, 90, 180.05, 1800, 7200])
@pytest.mark.parametrize("frames", [3, 50, 400])
def test_a_clock_tells_every_frame_from_the_next_and_keeps_time(interval, frames):
    times = interval * np.arange(frames)
    stamps = [clock(time, interval, times[-1]) for time in times]
    np.testing.assert_allclose(list(map(parse_time, stamps)), times, atol=0.51 * interval)
    assert len({tuple(stamp.split()[1::2]) for stamp in stamps}) == 1
    assert len(set(stamps)) >= 0.99 * frames
