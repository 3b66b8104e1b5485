"""The review's Table 1: the modes between a leader and a follower, by who keeps direction."""

import pandas as pd
from matplotlib.figure import Figure

import napari_infoflow as nif
from napari_infoflow.simulation import PRESETS

STEPS = 2_000_000


def measure(preset):
    tracks = nif.simulate(**preset.model_dump() | {"frames": STEPS})
    leader, follower = tracks["heading"].to_numpy().reshape(STEPS, 2).T
    there = nif.modes(leader, follower, circular=True)
    back = nif.modes(follower, leader, circular=True)
    names = "tdmi", "te", "intrinsic", "synergistic", "shared"
    return {name: getattr(there, name) for name in names} | {
        "tdmi back": back.tdmi,
        "te back": back.te,
    }


def draw(folder):
    types = {name[:6]: preset for name, preset in PRESETS.items() if name.startswith("Type")}
    table = pd.DataFrame({name: measure(preset) for name, preset in types.items()}).T
    print(table.round(4).to_string())
    figure = Figure((6, 2.4), layout="constrained")
    axes = figure.subplots()
    table[["intrinsic", "synergistic", "shared"]].plot.barh(stacked=True, ax=axes)
    axes.invert_yaxis()
    axes.set(xlabel="leader to follower (bit)", xlim=(0, 0.3))
    figure.savefig(folder / "review_table_1.png", dpi=100)
