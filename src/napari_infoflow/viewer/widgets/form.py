"""A form made from a settings model."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Generic, TypeVar

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from ...core.errors import InputError
from ...settings.base import StepSettings
from .editors import Choice, editor_for
from .parts import Fold, Rows, column

S = TypeVar("S", bound=StepSettings)


class SettingsForm(QWidget, Generic[S]):
    """The essential settings of a model, with the rest folded away below them.

    Parameters
    ----------
    model
        Supplies the defaults, limits, labels and tooltips.
    exclude
        Settings with no row. They keep the value that `set` gave them.
    choices
        For settings that are better picked from a list: values, or ``{text: value}``.
        ``form.editors[name].offer(...)`` changes them later.
    more
        The title of the fold. With None, nothing is folded away.
    """

    changed = Signal()

    def __init__(
        self,
        model: type[S],
        *,
        exclude: Collection[str] = (),
        choices: Mapping[str, Iterable[Any]] | None = None,
        more: str | None = "More settings",
    ) -> None:
        super().__init__()
        self.model = model
        self.editors: dict[str, Any] = {}
        self.rows, self.fold = Rows(), Fold(more or "")
        self._values: dict[str, Any] = {}
        column(self, self.rows, self.fold)
        self.fold.hide()
        for name, field in model.model_fields.items():
            if name in exclude:
                continue
            editor = Choice(choices[name]) if choices and name in choices else editor_for(field)
            extra = field.json_schema_extra
            folded = more and not (isinstance(extra, dict) and extra["essential"])
            rows = self.fold.rows if folded else self.rows
            rows.add(editor, field.title or name, field.description or "")
            if folded:
                self.fold.show()
            editor.edited.connect(self.changed)
            self.editors[name] = editor
        self.set(model())

    def get(self) -> S:
        """The settings on screen. An `InputError` names the row that cannot be used."""
        values = self._values | {name: editor.get() for name, editor in self.editors.items()}
        try:
            return self.model(**values)
        except InputError as error:
            causes = dict.fromkeys(map(self._relabel, str(error).split("; ")))
            raise InputError("; ".join(causes)) from None

    def set(self, settings: S) -> None:
        """Show these settings."""
        self.put(**dict(settings))

    def put(self, **values: Any) -> None:
        """Change some settings, and signal `changed` once."""
        self._values |= values
        blocked = self.blockSignals(True)
        for name in values.keys() & self.editors.keys():
            self.editors[name].put(values[name])
        self.blockSignals(blocked)
        self.changed.emit()

    def show_row(self, name: str, visible: bool) -> None:
        """Hide a setting that does not apply, or show it again."""
        editor = self.editors[name]
        editor.parentWidget().show_row(editor, visible)

    def _relabel(self, cause: str) -> str:
        where, _, why = cause.partition(": ")
        field = self.model.model_fields.get(where.split(".")[0])
        return f"{field.title}: {why}" if field else cause
