import subprocess
import sys

import pint
import pytest

from napari_infoflow.core.errors import InputError
from napari_infoflow.core.units import common_unit, microns, parse_time, seconds
from napari_infoflow.settings.reading import StackSettings, TrackSettings

UNITS = pint.get_application_registry()


@pytest.mark.parametrize("name", ["nm", "um", "µm", "microns", "mm", "cm", "inches", "metre"])
def test_common_lengths_agree_with_pint(name):
    assert microns(f"[{name.title()}]", 2) == pytest.approx(UNITS.Quantity(2, name).m_as("µm"))
    assert (common_unit(name), seconds(name)) == ("µm", None)


@pytest.mark.parametrize("name", ["us", "msec", "s", "mins", "hrs", "day"])
def test_common_times_agree_with_pint(name):
    assert seconds(name.upper(), "2") == pytest.approx(UNITS.Quantity(2, name).m_as("s"))
    assert (common_unit(name), microns(name)) == ("s", None)


def test_rare_units_are_converted_where_stated_but_never_guessed():
    found = microns("Å"), microns("picometer"), seconds("ns"), seconds("kiloseconds")
    assert found == pytest.approx((1e-4, 1e-6, 1e-9, 1e3))
    assert common_unit("pm") is None


@pytest.mark.parametrize("name", [None, "", "px", "frame", "a", "au", "a.u.", "pt", "µm/s", "2 m"])
def test_other_text_is_no_length_or_time(name):
    assert microns(name) is seconds(name) is None


def test_an_ordinary_table_is_read_without_pint_s_registry():
    script = """
import pandas as pd, pint
from napari_infoflow.io import tidy_tracks
del pint.get_application_registry
names = ["id", "Time (min)", "y_um", "x_um", "GFP (counts)", "mean_intensity"]
print(tidy_tracks(pd.DataFrame([[1] * 6, [1, *[2] * 5]], columns=names)).attrs["frame_interval"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "60.0"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(("30 min", 1800), ("30min", 1800), (" 2 Hours ", 7200), ("1,5 h", 5400), ("90", 90)),
        *(("1 h 30 min", 5400), ("1h30min", 5400), ("250 ms", 0.25), ("1e2", 100)),
        *(("0,125 s", 0.125), (".5 min.", 30), ("0 h 5 min", 300), ("30\u00a0min", 1800)),
    ],
)
def test_a_time_can_be_typed_with_its_unit(text, expected):
    assert parse_time(text) == pytest.approx(expected)
    assert StackSettings(frame_interval=text).frame_interval == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    ["", "min", "30 m", "5 µm", "1:30", "1 h 30", "1,800 s", "1 800", "-5 s", "1e999", "9" * 99],
)
def test_text_that_is_not_surely_a_time_is_refused(text):
    with pytest.raises(InputError, match=r"frame_interval: .* is not a time. Type it like"):
        TrackSettings(frame_interval=text)
