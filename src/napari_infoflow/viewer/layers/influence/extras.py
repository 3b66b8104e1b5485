"""The layers of the further analyses in ``Result.extras``."""

from typing import Any

import pandas as pd

from ....flow import MAP_KINDS
from ....influence import MODE_WORDS, PART_WORDS
from ..maps import colour_limits, map_layer
from ..show import LayerData
from .leaders import score_layer
from .marks import links_layer, own_circles_layer
from .stage import Stage
from .values import GLOWING, round_size, value_layer

SPLITS = {"mode_map": MODE_WORDS, "decomposition_map": PART_WORDS}


def extra_layers(stage: Stage, name: str, extra: Any) -> list[LayerData]:
    """No layers for an extra that is a curve, or that found nothing."""
    match name:
        case "agent_radii" if extra["radius"].notna().any():
            title = f"{stage.name} own radii"
            if stage.kind == "regions":
                return [
                    value_layer(
                        stage, extra, "radius", name=title, limits=(0, extra["radius"].max())
                    )
                ]
            return [own_circles_layer(stage, extra, name=title)]
        case "onset_times" if extra["onset"].notna().any():
            first, last = extra["onset"].quantile([0, 0.98])
            limits = (first, last if last > first else first + 1)
            return [value_layer(stage, extra, "onset", name=f"{stage.name} onset", limits=limits)]
        case "leader_movie":
            return [score_layer(stage, extra, name=f"{stage.name} leader movie")]
        case "strongest_links" if len(extra):
            return [links_layer(stage, extra, name=f"{stage.name} links")]
        case "mode_map" | "decomposition_map":
            return _split_layers(stage, name, extra)
        case _ if name in MAP_KINDS:
            signed, title = name in ("divergence", "vorticity"), f"{stage.name} flow {name}"
            return [map_layer(extra, stage.placement, name=title, signed=signed)]
    return []


def part_name(stage: Stage, split: str, part: str) -> str:
    """The name of the layer for one part of one of the `SPLITS`."""
    return f"{stage.name} {SPLITS[split][part].label.lower()}"


def _split_layers(stage: Stage, split: str, table: pd.DataFrame) -> list[LayerData]:
    """The parts share one colour scale, so that they can be compared by eye."""
    limits = 0.0, round_size(colour_limits(table[list(SPLITS[split])].max(axis=1).to_numpy())[1])
    return [
        value_layer(
            stage, table, part, name=part_name(stage, split, part), limits=limits, colormap=GLOWING
        )
        for part in SPLITS[split]
    ]
