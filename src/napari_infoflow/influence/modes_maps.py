"""What the maps of both decompositions have in common."""

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from ..errors import InputError
from ..settings.influence import InfluenceSettings
from .agents import Agents
from .modes_words import AGENT_NOUNS
from .reach import neighbour_distance

FALSE_DISCOVERIES = 0.05
NEAREST = 8  # neighbours that are looked at where the data gives no radius


def neighbourhood(agents: Agents, radius: float | None) -> float:
    """The given radius; or the interaction radius, which for labels takes in all the others."""
    if (radius := InfluenceSettings(radius=radius).radius) is not None:
        if radius <= agents.footprint:
            raise InputError(
                f"Regions within {agents.footprint:.3g} {agents.rows.calibration.unit} see the "
                f"same cells, so the radius must be larger than that, not {radius:.3g}."
            )
        return radius
    if agents.rows.kind == "labels":
        return float(np.linalg.norm(np.ptp(agents.rows.points, axis=0))) * 1.01 or 1.0
    from .radius import interaction_radius

    found = interaction_radius(agents).radius or 0
    if found > agents.footprint:
        return float(found)
    return max(neighbour_distance(agents.rows, NEAREST), 1.5 * agents.footprint)


def finish_map(
    agents: Agents, radius: float, columns: dict[str, np.ndarray], amounts: list[str]
) -> pd.DataFrame:
    """The table of `columns`, with false-discovery control in place of their p-value ``p``."""
    table, noun = agents.rows.table(**columns), AGENT_NOUNS[agents.rows.kind]
    measured = table["p"].notna()
    if not measured.any():
        raise InputError(
            f"Too few samples: no {noun} has a changing signal and neighbours for long enough. "
            "Use more frames or a larger radius."
        )
    table.loc[measured, "q"] = false_discovery_control(table.pop("p")[measured])
    table["significant"] = table["q"] <= FALSE_DISCOVERIES
    if count := int(table["significant"].sum()):
        summary = f"The flow into {count} of {measured.sum()} {noun}s is above chance."
    else:
        table.loc[measured, amounts] = 0.0  # stretched over a colour scale, noise looks like a map
        summary = f"No single {noun} receives more than chance in this many frames."
    table.attrs = agents.attrs | {"radius": radius, "summary": summary}
    return table
