"""What each mode and part is called, and what it means, for a reader who is new to them."""

from typing import Any, NamedTuple

import pandas as pd


class Words(NamedTuple):
    label: str
    meaning: str


# Both splits have a "synergistic" part. They are different quantities, so their labels differ.
MODE_WORDS = {
    "intrinsic": Words("Intrinsic", "What the source alone tells of the target's next step."),
    "shared": Words("Shared", "Common history: the target's own state tells the same."),
    "synergistic": Words(
        "Synergy with own state", "Shows only together with the target's own state."
    ),
}
PART_WORDS = {
    "unique": Words("Unique", "Direct: no other neighbour accounts for it."),
    "redundant": Words("Redundant", "Relayed through a neighbour, or carried by one as well."),
    "synergistic": Words("Synergy with neighbours", "Shows only together with another neighbour."),
}
AGENT_NOUNS = {"cells": "cell", "regions": "region", "labels": "label"}


def bars(result: Any, words: dict[str, Words]) -> pd.DataFrame:
    """The segments of a stacked bar, by name: ``label``, ``meaning``, ``bits`` and ``share``."""
    table = pd.DataFrame(list(words.values()), index=list(words))
    table["bits"] = [getattr(result, name) for name in words]
    table["share"] = table["bits"] / (table["bits"].sum() or 1)
    return table
