"""Forms of magicgui widgets, made from settings models, and lists of the viewer's layers.

magicgui has no "auto" for numbers and rounds fractions, so `Whole` and `Text` add that to its own.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Generic, TypeVar
from weakref import WeakKeyDictionary, ref

import psygnal
from magicgui.widgets import CheckBox, ComboBox, LineEdit, SpinBox
from magicgui.widgets.bases import ValueWidget
from napari.components import ViewerModel
from napari.layers import Layer
from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from qtpy.QtCore import QEvent, QObject, QRegularExpression, Qt, Signal
from qtpy.QtGui import QRegularExpressionValidator
from qtpy.QtWidgets import QComboBox, QLineEdit, QWidget

from ...core.errors import InputError
from ...settings.base import SettingsModel
from .parts import Fold, Message, Panel, column

S = TypeVar("S", bound=SettingsModel)
AUTO = "auto"
UNLIMITED = 2**128
CONTENT = ("data", "paint", "scale", "translate", "affine", "units", "axis_labels")


class SettingError(InputError):
    """A setting on screen that cannot be used."""

    def __init__(self, text: str, form: "SettingsForm[Any]", name: str) -> None:
        super().__init__(text)
        self.form, self.name = form, name


class SettingsForm(QWidget, Generic[S]):
    """The essential settings of a model, with the rest folded away below them.

    Parameters
    ----------
    model
        Supplies the defaults, limits, labels and tooltips.
    exclude
        Settings with no row. They keep the value that `set` gave them.
    editors
        Widgets for some settings, in place of those that their types call for.
    more
        The title of the fold. With None, nothing is folded away.
    """

    changed = Signal()

    def __init__(
        self,
        model: type[S],
        *,
        exclude: Collection[str] = (),
        editors: Mapping[str, ValueWidget] | None = None,
        more: str | None = "More settings",
    ) -> None:
        super().__init__()
        self.model = model
        self.editors: dict[str, Any] = dict(editors or {})
        self.rows, self.fold = Panel(), Fold(more or "")
        self._values: dict[str, Any] = {}
        self.problem = self.rows.add(Message())
        column(self, self.rows, self.fold)
        self.fold.hide()
        for name, field in model.model_fields.items():
            if name in exclude:
                continue
            if name not in self.editors:
                self.editors[name] = _editor_for(field)
            editor, folded = self.editors[name], more and not is_essential(field)
            rows = self.fold.rows if folded else self.rows
            rows.add(editor, field.title or name, field.description or "")
            if folded:
                self.fold.show()
            editor.changed.connect(self._edited)
        self.set(model())

    def get(self) -> S:
        """The settings on screen. An `InputError` names the row that cannot be used."""
        try:
            return self.model(**self.values())
        except InputError as error:
            causes = dict.fromkeys(map(self._relabel, str(error).split("; ")))
            name = str(error).partition(": ")[0].split(".")[0]
            raise SettingError("; ".join(causes), self, name) from None

    def values(self) -> dict[str, Any]:
        """What is on screen, whether or not it can be used."""
        return self._values | {name: editor.value for name, editor in self.editors.items()}

    def by_title(self) -> dict[str, Any]:
        fields = self.model.model_fields
        return {str(fields[name].title): editor.value for name, editor in self.editors.items()}

    def point_out(self, error: SettingError) -> QWidget:
        """Show an error of `get` below its row, and return the message."""
        if editor := self.editors.get(error.name):
            self.problem.move_below(editor.native)
        if self.fold.isAncestorOf(self.problem):
            self.fold.expand()
        self.problem.complain(str(error))
        return self.problem

    def set(self, settings: S) -> None:
        """Show these settings."""
        self.put(**dict(settings))

    def put(self, **values: Any) -> None:
        """Change some settings, and signal `changed` once."""
        self._values |= values
        blocked = self.blockSignals(True)
        for name in values.keys() & self.editors.keys():
            if isinstance(editor := self.editors[name], Choice):
                editor.include(values[name])
            editor.value = values[name]
        self.blockSignals(blocked)
        self._edited()

    def _edited(self) -> None:
        if self.signalsBlocked():
            return
        try:
            self.get()
            self.problem.clear_text()
        except SettingError as error:
            self.point_out(error)
        self.changed.emit()

    def _relabel(self, cause: str) -> str:
        where, _, why = cause.partition(": ")
        field = self.model.model_fields.get(where.split(".")[0])
        return f"{field.title}: {why}" if field else cause


class Memory:
    """Keeps a form's values for each layer, so that those of one are never used for another.

    The layer that a `picker` has picked, such as a mask, is kept with them.
    """

    def __init__(self, form: SettingsForm[Any], picker: "LayerPicker | None" = None) -> None:
        self._form, self._picker = form, picker
        self._kept: WeakKeyDictionary[Layer, tuple[dict[str, Any], Any]] = WeakKeyDictionary()
        self._layer: ref[Layer] | None = None

    def turn_to(self, layer: Layer | None, fresh: SettingsModel) -> None:
        """A new layer starts from `fresh`, unless there was none while the form was filled in."""
        before, self._layer = self._layer, None if layer is None else ref(layer)
        if before is not None and (left := before()) is not None:
            picked = None if self._picker is None else self._picker.value
            self._kept[left] = self._form.values(), picked and ref(picked)
        if layer is not None and layer in self._kept:
            values, picked = self._kept[layer]
        elif before is not None:
            values = {name: getattr(fresh, name) for name in self._form.model.model_fields}
            picked = None
        else:
            return
        if self._picker is not None:
            picked = picked and picked()
            self._picker.value = picked if picked in self._picker.choices else None
        self._form.put(**values)


def is_essential(field: FieldInfo) -> bool:
    return isinstance(extra := field.json_schema_extra, dict) and bool(extra["essential"])


def _editor_for(field: FieldInfo) -> ValueWidget:
    """A tick box, a list or a spin box where the type allows, and otherwise a line of text."""
    limited: Any = Annotated[field.annotation, field]
    schema = TypeAdapter(limited).json_schema()
    kinds = schema.get("anyOf", [schema])
    optional = {"type": "null"} in kinds
    match [kind for kind in kinds if kind != {"type": "null"}]:
        case [{"type": "boolean"}]:
            return Choice({"yes": True, "no": False}, nothing=AUTO) if optional else CheckBox()
        case [{"enum": values}]:
            return Choice(values, nothing=AUTO if optional else None)
        case [{"type": "integer"} as kind]:
            lowest = kind.get("minimum", kind.get("exclusiveMinimum", -UNLIMITED) + 1)
            highest = kind.get("maximum", kind.get("exclusiveMaximum", UNLIMITED) - 1)
            return Whole(lowest, highest, optional=optional)
    return Text(field.annotation, optional=optional)


class Choice(ComboBox):
    """A list of values, or of ``{text: value}``. The text `nothing` comes first, for None."""

    def __init__(self, choices: Iterable[Any] = (), *, nothing: str | None = None) -> None:
        self._offered: dict[str, Any] = {}
        self.null_string = nothing or ""
        super().__init__(choices=self._pairs, nullable=nothing is not None)
        box: QComboBox = self.native  # a long text must not widen the dock
        box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setMinimumContentsLength(6)
        _NoWheel(box)
        self.offer(choices)

    def offer(self, choices: Iterable[Any]) -> None:
        """Replace the choices, and keep the current one if it is among them."""
        named = choices if isinstance(choices, Mapping) else {str(one): one for one in choices}
        before, self._offered = self.value, dict(named)
        with self.changed.blocked():
            self.native.clear()  # or magicgui would put new choices last
            self.reset_choices()
            if before in self.choices:
                self.value = before
        if self.value != before:
            self.changed.emit(self.value)

    def include(self, value: Any) -> None:
        """Offer this value too, such as a track column that a settings file names."""
        if value not in self.choices:
            self.offer(self._offered | {str(value): value})

    def _pairs(self, _: Any) -> list[tuple[str, Any]]:
        return list(self._offered.items())


class LayerPicker(Choice):
    """Picks one of the layers that `accepts` is true for, and keeps itself up to date.

    With `nothing`, that text is the first choice and the default. Otherwise the top layer is.
    """

    layer_changed = psygnal.Signal()  # the picked layer's data or place
    edits = 0  # how often a picked layer was drawn on

    def __init__(
        self, viewer: ViewerModel, accepts: Callable[[Layer], bool], *, nothing: str | None = None
    ) -> None:
        super().__init__(nothing=nothing and f"({nothing})")
        self._layers, self._accepts = viewer.layers, accepts
        events = viewer.layers.events
        for emitter in (events.inserted, events.removed, events.renamed):
            emitter.connect(self._refresh)
        self._refresh()

    def version(self) -> tuple[int, int] | None:
        """Something that changes when another layer is picked, or this one is drawn on."""
        return None if self.value is None else (id(self.value), self.edits)

    def _refresh(self) -> None:
        layers = {layer.name: layer for layer in reversed(self._layers) if self._accepts(layer)}
        for layer in layers.values():
            for name in CONTENT:
                if name in layer.events:
                    layer.events[name].connect(self._relay)  # napari ignores a repeat
        self.offer(layers)

    def _relay(self, event: Any) -> None:
        if event.source is self.value:
            self.edits += event.type in ("data", "paint")
            self.layer_changed.emit()


class Whole(SpinBox):
    """A whole number. Where it is optional, an empty box or one less than the lowest is "auto"."""

    def __init__(self, lowest: int, highest: int, *, optional: bool = False) -> None:
        self._auto: Any = lowest - 1 if optional else None
        super().__init__(min=lowest - optional, max=highest, step=1)
        self.native.setKeyboardTracking(False)
        self.native.setAlignment(Qt.AlignmentFlag.AlignCenter)
        _NoWheel(self.native)
        self.line: QLineEdit = self.native.findChild(QLineEdit)
        if lowest >= 0:
            self.line.setValidator(QRegularExpressionValidator(QRegularExpression("[0-9]*")))
        if optional:
            self.set_value(None)
            self.line.setText("")
            self.line.setPlaceholderText(AUTO)
            self.line.textChanged.connect(self._show_auto)

    def get_value(self) -> Any:
        if self.line.isModified() and self.line.text().lstrip("-"):  # typed, but not yet entered
            self.native.setValue(int(self.line.text()))
        value = super().get_value()
        return None if value == self._auto else value

    def set_value(self, value: Any) -> None:
        super().set_value(self._auto if value is None else value)

    def _show_auto(self, text: str) -> None:
        if self.line.isModified():
            if not text:
                self.native.setValue(self._auto)
        elif text == str(self._auto):
            self.line.setText("")


class Text(LineEdit):
    """A number, a name, or several with commas between them. It changes when typing ends."""

    def __init__(self, annotation: Any, *, optional: bool = False) -> None:
        self._adapter, self._optional = TypeAdapter(annotation), optional
        self._given: tuple[str | None, Any] = None, None  # the text may round the value
        super().__init__()
        self.native.setPlaceholderText(AUTO if optional else "")
        self.native.textChanged.disconnect()
        self.native.editingFinished.connect(self._finish)

    def get_value(self) -> Any:
        """The first reading of the text that fits the type, or else the text, to be refused."""
        text = super().get_value().strip()
        if text == self._given[0]:
            return self._given[1]
        if self._optional and text.lower() in ("", AUTO):
            return None
        readings: list[Any] = [text, text.replace(",", "."), [*map(str.strip, text.split(","))]]
        with suppress(ValueError):
            items = json.loads(f"[{text}]")
            readings = [*(items if len(items) == 1 else []), items, *readings]
        for reading in readings:
            with suppress(ValidationError):
                return self._adapter.validate_python(reading)
        return text

    def set_value(self, value: Any) -> None:
        plain = to_jsonable_python(value)
        if isinstance(plain, list | dict):
            text = json.dumps(plain, ensure_ascii=False)
            text = text[1:-1] if isinstance(plain, list) else text
        else:
            text = (
                "" if plain is None else f"{plain:.6g}" if isinstance(plain, float) else str(plain)
            )
        self._given = text, value
        super().set_value(text)
        self.native.setCursorPosition(0)
        self.changed.emit(value)

    def _finish(self) -> None:
        if self.native.isModified():
            self.native.setModified(False)
            self.changed.emit(self.value)


class _NoWheel(QObject):
    """Scrolling the dock must not change a setting."""

    def __init__(self, widget: QWidget) -> None:
        super().__init__(widget)
        widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        widget.installEventFilter(self)

    def eventFilter(self, _: QObject | None, event: QEvent | None) -> bool:
        if event is None or event.type() != QEvent.Type.Wheel:
            return False
        event.ignore()
        return True
