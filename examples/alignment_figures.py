"""Redraw the review's figures 8 and 9: how well PIV vectors line up with simulated agents."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from napari_infoflow.flow import alignment, alignment_landscape, piv, suggest_window
from napari_infoflow.simulation import render, simulate

NOISES = {"π/6": np.pi / 6, "3π/6": np.pi / 2, "π": np.pi, "11π/6": 11 * np.pi / 6}
BOX, INTERACTION_RADIUS, SPEED = 512, 48, 2  # px


def draw(folder):
    """Write both figures into `folder`, and return their paths."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = [Path(folder) / f"review_figure_{number}.png" for number in (8, 9)]
    for path, figure in zip(paths, (score_over_time(), landscapes()), strict=True):
        figure.savefig(path, dpi=110)
    return paths


def film(agents, frames, noise):
    tracks = simulate(agents, frames, BOX, INTERACTION_RADIUS, SPEED, noise)
    return render(tracks), tracks


def score_over_time():
    figure = Figure((9, 6), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    for panel, (name, noise) in zip(panels.flat, NOISES.items(), strict=True):
        stack, tracks = film(300, 120, noise)
        field = piv(stack, suggest_window(stack, tracks))
        for radius in 15, 30, 60, 120:
            score = alignment(field, tracks, radius)
            panel.plot(score.t, score, label=f"R = {radius} px")
        panel.set(title=f"η = {name}", xlabel="Frame", ylabel="Alignment score", ylim=(0, 1.02))
        panel.label_outer()
    panels[0, 0].legend()
    return figure


def landscapes():
    figure = Figure((9, 4), layout="constrained")
    ratios = np.arange(0.5, 3.1, 0.25)
    for panel, agents in zip(figure.subplots(1, 2), (100, 300), strict=True):
        score = alignment_landscape(*film(agents, 11, NOISES["11π/6"]), ratios, ratios)
        mesh = panel.pcolormesh(score.window_ratio, score.radius_ratio, score.T, vmin=0, vmax=1)
        panel.set(title=f"{agents} agents, η = 11π/6", xlabel="Window / γ₀", ylabel="R / R₀")
    figure.colorbar(mesh, label="Alignment score")
    return figure


if __name__ == "__main__":
    print(*draw(sys.argv[1] if len(sys.argv) > 1 else "figures"), sep="\n")
