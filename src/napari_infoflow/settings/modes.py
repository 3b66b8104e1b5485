"""Settings of the search for the neighbours that relay or complete an influence."""

from typing import Literal

from .base import StepSettings, option


class DecompositionSettings(StepSettings):
    """How one pair's transfer entropy is split into unique, redundant and synergistic parts."""

    order: int | None = option(
        None,
        "Past steps",
        "How many earlier time points of each cell are used. If empty, it is chosen from the data.",
        ge=1,
        le=50,
    )
    estimator: Literal["gaussian", "discrete"] = option(
        "gaussian",
        "Kind of coupling",
        "'gaussian' finds proportional responses in a short movie. 'discrete' finds any kind, "
        "such as a switch, but needs many more frames.",
    )
    search: Literal["auto", "greedy", "exhaustive"] = option(
        "auto",
        "Search for partners",
        "'greedy' adds one neighbour at a time, and 'exhaustive' tries every group of them. "
        "'auto' tries every group where there are at most 6 neighbours.",
    )
