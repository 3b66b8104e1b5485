"""How to read the layers of a result."""

from ....result import Result
from ...layers.influence.values import MOST_POINTS

FAINT = 0.1


def colour_key(result: Result) -> str:
    """What the colours of the leader score mean, or why there are none."""
    if (leaders := result.leaders) is None:
        return ""
    if not (leaders["confidence"] > FAINT).any():
        return "No score stands out from noise, so the leader map is left clear."
    key = "Red leads and blue follows, in bits; uncertain scores fade."
    if leaders["is_leader"].any():
        key += " Yellow marks the reliable leaders."
    if (
        leaders.attrs["kind"] == "cells"
        and result.tracks is not None
        and len(result.tracks) > MOST_POINTS
    ):
        key += " Of so many cells, only the strongest are drawn; the table has them all."
    return key
