"""One editor for each type of setting. All have ``get``, ``put`` and the signal ``edited``."""

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSpinBox

AUTO = "auto"
LARGEST = 2**31 - 1  # of Qt's spin box


def editor_for(field: FieldInfo) -> Any:
    """A tick box, a list or a spin box where the type allows, and otherwise a line of text."""
    kinds = _alternatives(field.annotation)
    optional = NoneType in kinds
    kinds = [kind for kind in kinds if kind is not NoneType]
    if kinds == [bool]:
        return Choice({AUTO: None, "yes": True, "no": False}) if optional else Tick()
    if all(get_origin(kind) is Literal for kind in kinds):
        values = [value for kind in kinds for value in get_args(kind)]
        return Choice([None] * optional + values)
    if kinds == [int]:
        return Whole(*_limits(field), optional=optional)
    return Text(field.annotation, optional=optional)


class Tick(QCheckBox):
    edited = Signal()

    def __init__(self, text: str = "") -> None:
        super().__init__(text)
        self.toggled.connect(self.edited)

    def get(self) -> bool:
        return self.isChecked()

    def put(self, value: bool) -> None:
        self.setChecked(value)


class Choice(QComboBox):
    """A list of values, or of ``{text: value}``, that never widens the dock."""

    edited = Signal()

    def __init__(self, choices: Iterable[Any] | Mapping[str, Any] = ()) -> None:
        super().__init__()
        self._values: list[Any] = []
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.offer(choices)
        self.currentIndexChanged.connect(self.edited)

    def offer(self, choices: Iterable[Any] | Mapping[str, Any]) -> None:
        """Replace the choices, and keep the current one if it is among them."""
        if not isinstance(choices, Mapping):
            choices = {_caption(value): value for value in choices}
        before, blocked = self.get(), self.blockSignals(True)
        self._values = list(choices.values())
        self.clear()
        self.addItems(list(choices))
        self.setCurrentIndex(self._values.index(before) if before in self._values else 0)
        self.blockSignals(blocked)
        if self.get() != before:
            self.edited.emit()

    def get(self) -> Any:
        return self._values[self.currentIndex()] if self._values else None

    def put(self, value: Any) -> None:
        if value not in self._values:
            self._values.append(value)
            self.addItem(_caption(value))
        self.setCurrentIndex(self._values.index(value))

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event:  # scrolling the dock must not change a setting
            event.ignore()


class Whole(QSpinBox):
    """A whole number. Where it is optional, the step below the lowest is "auto"."""

    edited = Signal()

    def __init__(self, lowest: int, highest: int, *, optional: bool = False) -> None:
        super().__init__()
        self.setRange(lowest - optional, highest)
        self.setSpecialValueText(AUTO if optional else "")
        self.setKeyboardTracking(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._exact: int | None = None  # a value too large to show, such as a seed
        self.valueChanged.connect(self.edited)

    def get(self) -> int | None:
        self.interpretText()
        if self.specialValueText() and (self.value() == self.minimum() or not self.text()):
            return None
        return self._exact if self._exact and self.value() == LARGEST else self.value()

    def put(self, value: int | None) -> None:
        self._exact = value if value and value > LARGEST else None
        self.setValue(self.minimum() if value is None else min(value, LARGEST))

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event:
            event.ignore()


class Text(QLineEdit):
    """A number, a name, or several with commas between them."""

    edited = Signal()

    def __init__(self, annotation: Any, *, optional: bool = False) -> None:
        super().__init__()
        self._adapter = TypeAdapter(annotation)
        self._optional = optional
        self._put: tuple[str | None, Any] = None, None  # the text may round the value
        self.setPlaceholderText(AUTO if optional else "")
        self.editingFinished.connect(self._finish)

    def get(self) -> Any:
        """The first reading of the text that fits the type, or else the text, to be refused."""
        text = self.text().strip()
        if text == self._put[0]:
            return self._put[1]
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

    def put(self, value: Any) -> None:
        given, value = value, to_jsonable_python(value)
        if isinstance(value, list | dict):
            text = json.dumps(value, ensure_ascii=False)
            self.setText(text[1:-1] if isinstance(value, list) else text)
        elif isinstance(value, float):
            self.setText(f"{value:.6g}")
        else:
            self.setText("" if value is None else str(value))
        self._put = self.text(), given
        self.setCursorPosition(0)
        self.edited.emit()

    def _finish(self) -> None:
        if self.isModified():
            self.setModified(False)
            self.edited.emit()


def _caption(value: Any) -> str:
    return AUTO if value is None else str(value)


def _alternatives(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for part in get_args(annotation) for kind in _alternatives(part)]
    return [annotation]


def _limits(field: FieldInfo) -> tuple[int, int]:
    """The lowest and highest whole number that a field allows."""
    limited: Any = Annotated[field.annotation, field]
    schema = TypeAdapter(limited).json_schema()
    schema |= schema.get("anyOf", [{}])[0]
    lowest = schema.get("minimum", schema.get("exclusiveMinimum", -LARGEST) + 1)
    highest = schema.get("maximum", schema.get("exclusiveMaximum", LARGEST + 1) - 1)
    return math.ceil(lowest), min(math.floor(highest), LARGEST)
