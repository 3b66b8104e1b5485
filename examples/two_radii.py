"""The review's figures 3 and 4: two agents with radii 2 and 4, found from TE against cutoff."""

import numpy as np
from matplotlib.figure import Figure

import napari_infoflow as nif
from napari_infoflow.simulation import PRESETS

CUTOFFS = np.arange(0.4, 6.05, 0.1)


def plot(curves, path):
    figure = Figure((8, 2.8), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, name, label in zip(panels, ("te", "slope"), ("TE (bit)", "dTE/dλ"), strict=True):
        for title, curve in curves.items():
            axes.plot(curve["cutoff"], curve[name], label=title)
        for radius in 2, 4:
            axes.axvline(radius, color="grey", linestyle=":")
        axes.set(xlabel="cutoff λ", ylabel=label)
    panels[0].legend()
    figure.savefig(path, dpi=100)


def draw(folder):
    tracks = nif.simulate(**PRESETS["Two cells, radii 2 and 4"].model_dump() | {"frames": 200_000})
    both = nif.te_vs_cutoff(tracks, CUTOFFS, average="pairs")
    plot({"mean of both directions": both}, folder / "review_figure_3.png")
    inward = {f"into agent {k + 1}": nif.te_vs_cutoff(tracks, CUTOFFS, target=k) for k in (0, 1)}
    plot(inward, folder / "review_figure_4.png")
    print("Minima of the slope:", np.round(nif.interaction_radius(tracks).radii, 2))
    print(nif.agent_radii(tracks)[["radius", "verdict"]].round(2).to_string())
