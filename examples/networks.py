"""The review's figures 5 and 6: flow against noise, for several leaders and followers."""

from functools import cache

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import napari_infoflow as nif
from napari_infoflow.simulation import PRESETS

STEPS = 200_000
NOISES = np.arange(1, 21) / 10  # in units of π
DIRECTIONS = "L→F", "F→L"
PANELS = {  # (leaders, followers)
    "4 agents": [(1, 3), (2, 2)],
    "8 agents": [(1, 7), (2, 6), (3, 5), (4, 4)],
    "3 followers": [(1, 3), (2, 3), (3, 3)],
}


@cache
def sweep(leaders, followers):
    """The modes by direction and noise. The followers are alike, so their samples are pooled."""
    scene = PRESETS["Leaders and linked followers"].model_dump()
    scene |= {"n_agents": leaders + followers, "leaders": leaders, "frames": STEPS}
    rows = {}
    for noise in NOISES:
        headings = nif.simulate(**scene | {"noise": noise * np.pi})["heading"]
        sectors = np.floor(headings.to_numpy().reshape(STEPS, -1) * 3 / np.pi).astype(int) % 6
        led = sectors[:, leaders:]
        leading = sectors[:, np.arange(followers) % leaders]
        for direction, pair in zip(DIRECTIONS, [(leading, led), (led, leading)], strict=True):
            found = nif.modes(*pair)
            rows[direction, noise] = found.te, found.intrinsic, found.synergistic
    return pd.DataFrame(rows, ["te", "intrinsic", "synergistic"]).T


def plot(panels, scenes, mode):
    for axes, direction in zip(panels, DIRECTIONS, strict=True):
        for leaders, followers in scenes:
            curve = sweep(leaders, followers).loc[direction][mode]
            axes.plot(curve, label=f"{leaders} L, {followers} F")
        axes.set(xlabel="noise η (π)", ylabel=f"{mode} {direction} (bit)")
    panels[1].legend(fontsize="small")


def draw(folder):
    figure = Figure((8, 6.6), layout="constrained")
    for panels, (title, scenes) in zip(figure.subplots(3, 2), PANELS.items(), strict=True):
        plot(panels, scenes, "synergistic")
        panels[0].set_title(title, loc="left")
    figure.savefig(folder / "review_figure_5.png", dpi=100)

    figure = Figure((8, 4.6), layout="constrained")
    one_leader = [(1, followers) for followers in (1, 3, 7, 15)]
    for panels, mode in zip(figure.subplots(2, 2), ("te", "intrinsic"), strict=True):
        plot(panels, one_leader, mode)
    figure.savefig(folder / "review_figure_6.png", dpi=100)

    scenes = sorted({*one_leader, *(scene for row in PANELS.values() for scene in row)})
    peaks = {scene: sweep(*scene)["synergistic"].groupby(level=0).max() for scene in scenes}
    table = pd.DataFrame(peaks).T.rename_axis(["leaders", "followers"])
    print("Highest synergistic flow (bit):", table.round(4).to_string(), sep="\n")
