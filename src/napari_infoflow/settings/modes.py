"""Settings of the search for the neighbours that relay or complete an influence."""

from typing import Literal, TypedDict

from .base import SettingsModel, option
from .influence import AgentOptions

EstimatorName = Literal["gaussian", "discrete"]
SearchName = Literal["auto", "greedy", "exhaustive"]


class DecompositionSettings(SettingsModel):
    """How one pair's transfer entropy is split into unique, redundant and synergistic parts."""

    order: int | None = option(
        None,
        "Past steps",
        "How many earlier time points of each cell are used. If empty, it is chosen from the data.",
        ge=1,
        le=50,
    )
    estimator: EstimatorName = option(
        "gaussian",
        "Kind of coupling",
        "'gaussian' finds proportional responses in a short movie. 'discrete' finds any kind, "
        "such as a switch, but needs many more frames.",
    )
    search: SearchName = option(
        "auto",
        "Search for partners",
        "'greedy' adds one neighbour at a time, and 'exhaustive' tries every group of them. "
        "'auto' tries every group where there are at most 6 neighbours.",
    )


class SearchOptions(TypedDict, total=False):
    """`DecompositionSettings` but for the order, as keyword options."""

    estimator: EstimatorName
    search: SearchName


class PairOptions(AgentOptions, SearchOptions, total=False):
    """The keyword options of the decomposition of two agents' influence."""

    order: int | None
