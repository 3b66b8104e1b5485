import pytest

from napari_infoflow import InputError
from napari_infoflow.core.signals import SIGNALS, images_needed, signal_choices, signal_kind
from napari_infoflow.influence.agents.signals import FROM_IMAGES, FROM_MOTION


def test_every_signal_has_its_function():
    origins = dict.fromkeys(FROM_MOTION, "motion") | dict.fromkeys(FROM_IMAGES, "image")
    assert origins == {name: kind.origin for name, kind in SIGNALS.items()}


def test_the_choices_offer_both_meanings_of_a_name():
    columns = ["heading", "speed", "area"]
    choices = signal_choices(columns)
    assert all(signal_kind(name, columns) == kind for name, kind in choices.items())
    own = {name for name, kind in choices.items() if kind.origin == "column"}
    assert own == {"column:heading", "speed", "area"}
    assert choices["heading"].origin == choices["motion:speed"].origin == "motion"


def test_a_column_needs_no_image():
    assert images_needed(["intensity", "ratio"]) == 2
    assert images_needed(["intensity", None]) == 1
    assert images_needed(["intensity", "heading"], ["intensity"]) == 0


def test_only_motion_comes_from_motion():
    with pytest.raises(InputError, match="comes from motion"):
        signal_kind("motion:intensity")
