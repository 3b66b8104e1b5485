"""The signals that agents can pass on, and which of them a name means.

A new signal is one entry in `SIGNALS`, and its function in ``influence.agents.signals``.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from .errors import InputError


@dataclass(frozen=True)
class SignalKind:
    """What a signal is, and where its values come from."""

    name: str
    label: str  # in a menu
    tooltip: str
    wording: str  # in a methods paragraph: "one cell's ..."
    origin: Literal["motion", "image", "column"] = "motion"
    images: int = 0  # how many stacks it is read from
    is_direction: bool = False


SIGNALS = {
    kind.name: kind
    for kind in (
        SignalKind(
            "heading",
            "heading",
            "The direction in which a cell moves.",
            "direction of motion",
            is_direction=True,
        ),
        SignalKind("speed", "speed", "How fast a cell moves.", "speed"),
        SignalKind("turn", "turn", "The angle between one step and the next.", "turning angle"),
        SignalKind(
            "intensity", "intensity", "The brightness of a reporter.", "intensity", "image", 1
        ),
        SignalKind(
            "ratio", "ratio", "One channel divided by another.", "channel ratio", "image", 2
        ),
    )
}
DEFAULT_SIGNAL = "heading"
NO_SIGNALS = {"track_id", "t", "z", "y", "x", "parent", "label"}  # among track columns


def signal_kind(name: str, columns: Collection[object] = (), has_image: bool = False) -> SignalKind:
    """The signal that `name` means, for data with these track `columns`.

    A column goes before the built-in signal of the same name, unless that is read from an image
    that was given, or is a direction, which one column of numbers does not hold. The prefixes
    ``column:`` and ``motion:`` say which is meant. Any other name is taken for a column.
    """
    prefix, _, bare = name.partition(":")
    if name not in columns and prefix == "column":
        return _column(bare)
    if name not in columns and prefix == "motion":
        if bare not in SIGNALS or SIGNALS[bare].origin != "motion":
            raise InputError(f"There is no signal {bare!r} that comes from motion.")
        return SIGNALS[bare]
    kind = SIGNALS.get(name)
    if kind and (name not in columns or kind.is_direction or (kind.images and has_image)):
        return kind
    return _column(name)


def _column(name: str) -> SignalKind:
    tooltip, wording = f"The tracks' own column {name}.", f"{name} (a column of the tracks)"
    return SignalKind(name, f"{name} (column)", tooltip, wording, "column")


def images_needed(names: Iterable[str | None], columns: Collection[object] = ()) -> int:
    """How many stacks the named signals are read from. None, an unset response, needs none."""
    return max((signal_kind(name, columns).images for name in names if name), default=0)


def signal_choices(columns: Collection[str] = ()) -> dict[str, SignalKind]:
    """Every signal that data with these numeric `columns` offers, by the name that asks for it."""
    choices = {name: signal_kind(name, columns) for name in (*SIGNALS, *columns)}
    for name, kind in SIGNALS.items():
        if name in columns and kind.origin == "motion":
            other = f"column:{name}" if choices[name] is kind else f"motion:{name}"
            choices[other] = signal_kind(other)
    return choices
