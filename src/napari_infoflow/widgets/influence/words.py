"""How to read the layers of a result."""

import pandas as pd

FAINT = 0.1


def colour_key(leaders: pd.DataFrame | None) -> str:
    """What the colours of the leader score mean, or why there are none."""
    if leaders is None:
        return ""
    if not (leaders["confidence"] > FAINT).any():
        return "No score stands out from noise, so the leader map is left clear."
    marked = " Yellow marks the reliable leaders." if leaders["is_leader"].any() else ""
    return f"Red leads and blue follows, in bits; uncertain scores fade.{marked}"
