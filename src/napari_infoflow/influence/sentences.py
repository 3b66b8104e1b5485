"""The answers in plain words."""

import numpy as np
import pandas as pd

from ..core.words import count, digits
from .agents import Agents
from .step import Finding


def time_step(agents: Agents) -> str:
    """Which signal was compared, and at what lag."""
    settings, calibration = agents.settings, agents.rows.calibration
    frames = settings.lag * settings.stride
    lag = count(frames, "frame")
    if calibration.time_unit != "frame":
        lag += f", {digits(frames * calibration.frame_interval)} {calibration.time_unit}"
    response = f" → {settings.target_signal}" if agents.source is not agents.target else ""
    return f"{settings.signal}{response}, lag {lag}"


def radius_sentence(finding: Finding, agents: Agents, reach: float) -> str:
    unit, step = agents.rows.calibration.unit, time_step(agents)
    limit = f"the resolution limit of {digits(agents.footprint)} {unit}"
    if finding.radius is not None and finding.interval is not None:
        low, high = map(digits, finding.interval)
        size = f"{digits(finding.radius)} {unit} (95% interval {low} to {high} {unit}; {step})"
        if finding.verdict == "edge":
            return f"Influence reaches {size}, and drops sharply there."
        return (
            f"Influence fades over a typical range of {size}, and no sharp edge was found. "
            "A flow that carries the cells along together can look the same."
        )
    if finding.verdict == "none":
        beyond = f" beyond {limit}" if agents.footprint else ""
        shared = " What the whole field does together is not counted." * agents.drift_removed
        return f"No influence above chance was found{beyond} ({step}).{shared}"
    gap = np.gcd.reduce(np.diff(agents.rows.frame[agents.rows.starts[:-1]]), initial=0)
    if gap > 1 and agents.settings.stride % gap:
        return f"The frames of this data are {gap} apart. Set the stride to {gap} to analyse it."
    cause = {
        "samples": "there are too few samples, or the signal hardly changes. "
        "More frames or more cells would help",
        "distances": "so few cells or regions have too few distances between them. "
        "The TE matrix shows who influences whom",
        "far": f"it is still there at {digits(reach)} {unit}, as far as was searched. "
        "A larger field of view would help, or drift removal if all cells move together",
        "near": f"direct influence ends at or inside {limit}. "
        "A smaller window, or tracks, would help",
    }[finding.obstacle or "samples"]
    return f"This data cannot tell how far influence reaches ({step}): {cause}."


def leader_sentence(table: pd.DataFrame, agents: Agents, obstacle: str) -> str:
    if obstacle:
        return f"There are no reliable leaders: {obstacle} ({time_step(agents)})."
    noun = "cell" if agents.rows.kind == "cells" else "region"
    flagged, scored = int(table["is_leader"].sum()), count(int(table["net"].count()), noun)
    reliability = table.attrs["reliability"]
    details = f"{time_step(agents)}, within {digits(table.attrs['radius'])} {table.attrs['unit']}"
    if np.isfinite(reliability):
        details += f"; split-half reliability {reliability:.2f}"
    if not flagged:
        return f"There are no reliable leaders among the {scored} ({details})."
    verb = "leads: it predicts its" if flagged == 1 else "lead: they predict their"
    return (
        f"{flagged:,} of {scored} {verb} neighbours' changes better than the other way round "
        f"({details})."
    )
