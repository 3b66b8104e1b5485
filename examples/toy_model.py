"""The second paper's toy model: X1 and X2 drive X3, which drives X4."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import napari_infoflow as nif

TWICE_NATS = 2 * np.log(2)  # the paper's scale, per bit


def toy(samples):
    noise = np.random.default_rng(0).normal(size=(4, samples))
    x3 = 0.5 * np.roll(noise[0] + noise[1], 1) + 0.1 * noise[2]
    x4 = 0.9 * np.roll(x3, 1) + 0.1 * noise[3]
    return pd.DataFrame({"X1": noise[0], "X2": noise[1], "X3": x3, "X4": x4})


def plot_path(axes, pairwise, path):
    places = range(len(path) + 1)
    for place, step in enumerate(path, 1):
        axes.plot(np.full(len(step.surrogates), place), step.surrogates, "_", color="grey", ms=20)
    axes.axhline(pairwise, color="black", linestyle="--", linewidth=0.8)
    axes.plot(places, [pairwise, *(step.te for step in path)], "o-")
    names = [f"+{step.added}" if step.accepted else f"({step.added})" for step in path]
    axes.set_xticks(places, ["alone", *names])
    axes.margins(0.15)


def draw(folder):
    figure = Figure((8, 4.4), layout="constrained")
    for (lower, higher), source in zip(figure.subplots(2, 2), ("X1", "X3"), strict=True):
        exact = nif.decompose_te(toy(100_000), source, "X4")
        bits = np.array([exact.pairwise, exact.minimum, exact.maximum])
        print(
            f"{source}→X4: pairwise, minimum, maximum {bits.round(3)} bit, or "
            f"{(bits * TWICE_NATS).round(2)} on the paper's scale; "
            f"given {exact.redundant_set} and {exact.synergistic_set}"
        )
        short = nif.decompose_te(toy(1000), source, "X4", search="greedy")
        plot_path(lower, short.pairwise, short.redundant_path)
        plot_path(higher, short.pairwise, short.synergistic_path)
        lower.set(title=f"{source}→X4, redundant search", ylabel="TE (bit)")
        higher.set(title=f"{source}→X4, synergistic search")
    figure.savefig(folder / "toy_model.png", dpi=100)
