import importlib
import pkgutil
from typing import Literal

import pytest
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication

import napari_infoflow.settings
from napari_infoflow.core.errors import InputError
from napari_infoflow.settings.base import SettingsModel, option
from napari_infoflow.viewer.widgets.forms import Choice, LayerPicker, SettingsForm


class Example(SettingsModel):
    window: int | None = option(None, "Window", "In <pixels>.", essential=True, ge=8, le=512)
    share: float = option(0.5, "Share", "A fraction.", gt=0, lt=1)
    size: float | None = option(None, "Size", "A length.", gt=0)
    engine: Literal["ours", "theirs"] = option("ours", "Engine", "Which one.")
    drift: bool | None = option(None, "Drift", "Remove it.")
    smooth: bool = option(False, "Smooth", "Or not.")
    plane: int | Literal["max"] | None = option(None, "Plane", "Or a projection.")
    frames: tuple[int, int] | None = option(None, "Frames", "First and last.")
    zones: tuple[tuple[float, float], ...] = option((), "Zones", "Centres.")
    column: str = option("heading", "Column", "Its name.")
    seed: int = option(0, "Seed", "Any.", ge=0)


@pytest.fixture
def form(qtbot):
    form = SettingsForm(Example)
    qtbot.addWidget(form)
    return form


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"window": 8, "share": 0.1 + 0.2, "size": 1e-7, "engine": "theirs", "drift": False},
        {"plane": "max", "frames": (2, 9), "zones": ((1.5, 2),), "column": "12", "seed": 2**40},
        {"plane": 3, "zones": ((1, 2), (3, 4)), "column": "a, b", "smooth": True, "drift": True},
    ],
)
def test_settings_come_back_exactly(form, qtbot, values):
    changes = []
    form.changed.connect(lambda: changes.append(1))
    form.set(Example(**values))
    assert form.get() == Example(**values)
    assert len(changes) == 1


def test_every_model_of_the_package_has_a_form(qtbot):
    for module in pkgutil.iter_modules(napari_infoflow.settings.__path__):
        importlib.import_module(f"napari_infoflow.settings.{module.name}")
    for model in SettingsModel.__subclasses__():
        if all(field.title for field in model.model_fields.values()):
            form = SettingsForm(model)
            qtbot.addWidget(form)
            assert form.get() == model()


def test_essentials_come_first_with_their_limits_and_tooltips(form):
    window, share = form.editors["window"].native, form.editors["share"].native
    assert window.parent() is form.rows and share.parent() is form.fold.rows
    assert not window.text() and form.editors["window"].line.placeholderText() == "auto"
    assert "In &lt;pixels&gt;." in window.toolTip()
    window.stepUp()
    assert form.get().window == 8
    window.setValue(9999)
    assert form.get().window == 512


def test_a_whole_number_is_typed_and_cleared_back_to_auto(form, qtbot):
    box = form.editors["window"].native
    qtbot.keyClicks(box, "-72")  # 7 alone stands for auto
    assert form.get().window == 72
    box.selectAll()
    qtbot.keyClick(box, Qt.Key.Key_Backspace)
    assert form.get().window is None
    qtbot.keyClick(box, Qt.Key.Key_Return)
    assert form.get().window is None and not box.text()


def test_text_changes_the_form_only_when_typing_ends(form, qtbot):
    changes, line = [], form.editors["size"].native
    form.changed.connect(lambda: changes.append(form.get().size))
    qtbot.keyClicks(line, "0.25")
    qtbot.keyClick(line, Qt.Key.Key_Return)
    assert changes == [0.25]


@pytest.mark.parametrize("name", ["window", "engine"])
def test_the_wheel_changes_no_setting(form, name):
    spot, keys = QPointF(5, 5), (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
    for turn in (120, -120):
        wheel = QWheelEvent(
            spot, spot, QPoint(), QPoint(0, turn), *keys, Qt.ScrollPhase.NoScrollPhase, False
        )
        QApplication.sendEvent(form.editors[name].native, wheel)
        assert form.get() == Example()


def test_a_picked_layer_stays_picked_when_it_is_renamed_or_others_come(viewer, qapp):
    first = viewer.add_points(name="first")
    picker, changes = LayerPicker(viewer, lambda _: True), []
    picker.changed.connect(changes.append)
    second = viewer.add_points(name="second")
    first.name = "renamed"
    assert picker.choices == (second, first) and picker.current_choice == "renamed" and not changes
    viewer.layers.remove(first)
    viewer.layers.remove(second)
    assert changes == [second, None]


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [("size", "0,25", 0.25), ("size", " Auto", None), ("frames", "3, 8", (3, 8))],
)
def test_typed_text(form, name, text, value):
    form.editors[name].native.setText(text)
    assert getattr(form.get(), name) == value


@pytest.mark.parametrize("text", ["2", "much", "", "nan"])
def test_a_bad_value_is_named_by_its_label(form, text):
    form.editors["share"].native.setText(text)
    with pytest.raises(InputError, match=r"^Share: "):
        form.get()


def test_excluded_settings_keep_their_value_and_choices_can_change(qtbot):
    form = SettingsForm(Example, exclude=["seed"], editors={"column": Choice(["heading", "speed"])})
    qtbot.addWidget(form)
    form.set(Example(seed=7, column="area"))
    form.editors["column"].offer(["heading", "mass", "area"])
    assert form.get() == Example(seed=7, column="area")
