"""What there is to say about an analysis: how it is run, worded, tabulated and drawn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple, TypeAlias

import pandas as pd
import xarray as xr

from ..core.data import Calibration
from ..core.errors import InputError
from ..core.plot import Colour, Plot, scaled
from ..core.words import readable_label
from ..settings.base import SettingsModel, option
from ..settings.influence import InfluenceSettings

# Units are written with these, and filled in from the data's calibration.
LENGTH, TIME, SPEED = "{length}", "{time}", "{length}/{time}"


class Column(NamedTuple):
    """A column of a table, or a variable or an axis of an array."""

    label: str
    unit: str = ""

    def unit_in(self, calibration: Calibration) -> str:
        return self.unit.format(length=calibration.unit, time=calibration.time_unit)

    def heading(self, data: Any) -> str:
        """The label with its unit, for `data` that carries a calibration."""
        unit = self.unit_in(Calibration.of(data))
        return f"{self.label} ({unit})" if unit else self.label


POSITION = {axis: Column(axis, LENGTH) for axis in "zyx"}
FRAME = {"t": Column("Frame", "frame")}


class Measure(NamedTuple):
    """One number for each movie, which a batch compares between its conditions."""

    column: Column
    value: Callable[[Any], float | None]  # from what the analysis found


@dataclass(frozen=True, eq=False)
class AgentValues:
    """A column of a table by agent, in colour. With a ``t`` column, it changes over time.

    "glowing" colours are clear at 0. "fading" ones run from blue through clear to red, and fade
    with the table's ``confidence``.
    """

    name: str
    table: pd.DataFrame
    column: str
    label: str
    limits: tuple[float, float]
    colours: Literal["viridis", "glowing", "fading"] = "viridis"

    @property
    def shown(self) -> pd.Series:
        """The values that the colours stand for, on screen and in print."""
        values = self.table[self.column]
        return values * self.table["confidence"] if self.colours == "fading" else values


@dataclass(frozen=True, eq=False)
class Circles(AgentValues):
    """A distance for each agent, as a circle round it. Where circles would crowd, in colour."""


@dataclass(frozen=True, eq=False)
class Outlines:
    """A line round the agents for which a column is true."""

    name: str
    table: pd.DataFrame
    column: str


@dataclass(frozen=True)
class ScaleCircle:
    """One distance, to scale, round a cell. Its caption is the `label`, or else its name."""

    name: str
    radius: float
    label: str = ""
    colour: Colour = "orange"
    below: bool = False  # where the caption goes, to keep clear of that of a wider circle


@dataclass(frozen=True, eq=False)
class Links:
    """An arrow from each row's ``source`` to its ``target``, as from `strongest_links`."""

    name: str
    table: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Lines:
    """Curves that move: the ``y`` and ``x`` of the points of each ``line`` in each frame ``t``."""

    name: str
    table: pd.DataFrame
    colour: Colour = "blue"


@dataclass(frozen=True, eq=False)
class Places:
    """A mark with a ``caption`` at each row's ``y`` and ``x``."""

    name: str
    table: pd.DataFrame
    colour: Colour = "orange"


@dataclass(frozen=True, eq=False)
class GridMap:
    """Values over (y, x) or (t, y, x). A signed map has its colours centred on 0."""

    name: str
    values: xr.DataArray
    label: str
    limits: tuple[float, float]
    signed: bool = False


# What is drawn on the movie: a layer in napari, and an overlay in print. A layer is called after
# its input and then the drawing's `name`.
Drawing: TypeAlias = AgentValues | Outlines | ScaleCircle | Links | Lines | Places | GridMap


def readable_drawing(drawing: Drawing) -> Drawing:
    """The same drawing with its times and speeds in the units that suit their size.

    It is for showing only: what is saved or handed on comes from the original.
    """
    if not isinstance(drawing, AgentValues | GridMap):
        return drawing
    numbers = drawing.values if isinstance(drawing, GridMap) else drawing.shown
    factor, label = readable_label(drawing.label, numbers)
    if factor == 1:
        return drawing
    if isinstance(drawing, GridMap):
        values = drawing.values.copy(data=factor * drawing.values.data)
        values.attrs.pop("units", None)
        drawing = replace(drawing, values=values)
    else:
        column = {drawing.column: factor * drawing.table[drawing.column]}
        drawing = replace(drawing, table=drawing.table.assign(**column))
    return scaled(replace(drawing, label=label), limits=factor)


class NoOptions(SettingsModel):
    """For an analysis with no options of its own."""


class _AgentOptions(InfluenceSettings):
    """What every analysis of agents takes besides its own options."""

    workers: int | None = option(None, "Threads", "All cores by default.", ge=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Declaration:
    """One analysis. `sentence`, `layers` and `plots` take what `function` returned.

    Attributes
    ----------
    name, title, question
        Its key in ``Settings.extras``, its heading, and what it answers.
    function
        Takes what `takes` says, where "motion" is a field or else tracks; the leaders' ``radius``,
        if `takes_radius`; and the options that were given. It returns a DataFrame, a Dataset or a
        DataArray.
    options
        The model of its own options. Widgets show the essential ones, and start from `preset`.
    topic
        Where the widgets offer it.
    columns
        The label and unit of each column.
    plots
        By name; "" is the main one.
    tables
        By name, the files that an export makes of it, where it is more than one table.
    measures
        By the name that each has in a summary and in a batch's table, which no other may have.
    """

    name: str
    title: str
    question: str
    function: Callable[..., Any]
    takes: Literal["agents", "field", "tracks", "motion"] = "agents"
    takes_radius: bool = False
    options: type[SettingsModel] = NoOptions
    preset: Mapping[str, Any] = field(default_factory=dict)
    topic: Literal["influence", "time steps", "modes", "flow", "tracks", "assays"] = "influence"
    columns: Mapping[str, Column] = field(default_factory=dict)
    sentence: Callable[[Any], str] = lambda found: str(found.attrs.get("sentence", ""))
    layers: Callable[[Any], Sequence[Drawing]] = lambda _: ()
    plots: Callable[[Any], Mapping[str, Plot]] = lambda _: {}
    tables: Callable[[Any], Mapping[str, Any]] = lambda found: {"": found}
    measures: Mapping[str, Measure] = field(default_factory=dict)

    def checked(self, options: Mapping[str, Any], influence: SettingsModel) -> dict[str, Any]:
        """The given options as their models read them. Shared ones are laid over `influence`."""
        shared = set(_AgentOptions.model_fields) if self.takes == "agents" else set()
        known = [*self.options.model_fields, *sorted(shared - {"radius"})]
        known += ["radius"] * self.takes_radius
        for name in sorted(options.keys() - known):
            advice = f"Choose from {', '.join(known)}." if known else "It has none."
            if close := get_close_matches(name.lower(), known, 1):
                advice = f"Did you mean {close[0]}?"
            raise InputError(f"{name} is not an option of {self.name}. {advice}")
        own = {name: options[name] for name in options.keys() & self.options.model_fields}
        rest = {name: options[name] for name in options.keys() - own}
        try:
            values = _AgentOptions(**influence.model_dump() | rest).model_dump()
            values |= self.options(**own).model_dump()
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        return {name: values[name] for name in options}

    def run(self, data: Any, agents: Any, radius: Any, options: Mapping[str, Any]) -> Any:
        """Analyse `data`, which is tracks or a field, or else the `agents` that were made of it.

        `radius` is the leaders': a number, or a `Radius`. It and `agents` may be None for an
        analysis that takes no agents.
        """
        if self.takes == "agents":
            given = {"radius": radius} if self.takes_radius else {}
            found = self.function(agents, **given | self.checked(options, agents.settings))
        elif self.takes == "field" and not isinstance(data, xr.Dataset):
            raise InputError(f"The extra {self.name} needs a movie or a vector field, not tracks.")
        elif self.takes == "tracks" and not isinstance(data, pd.DataFrame):
            raise InputError(f"The extra {self.name} needs tracks, or a movie that is tracked.")
        else:
            found = self.function(data, **self.checked(options, NoOptions()))
        found.attrs = Calibration.of(data).attrs | found.attrs  # which its units are read from
        return found

    def measured(self, found: Any) -> dict[str, float | None]:
        """Its measures of what it `found`, by their names in a summary and a batch's table."""
        return {name: measure.value(found) for name, measure in self.measures.items()}
