import subprocess
import sys

import pint
import pytest

from napari_infoflow.core.units import common_unit, microns, seconds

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
