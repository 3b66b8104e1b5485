"""Public tracks, in the folder that INFOFLOW_REAL_DATA names."""

import os
from pathlib import Path

import numpy as np

import napari_infoflow as nif

from . import scenes


def tracks(seeds):
    if not (folder := os.environ.get("INFOFLOW_REAL_DATA")):
        return
    sheet, colonies, wave = (
        nif.read_tracks(Path(folder, "tracks", name))
        for name in ("cell_sheet/centroids.csv", "btrack/tracks.csv", "erk_wave/arcos_data_2.csv")
    )
    first_wave = {"signal": "m", "frames": (0, 150)}
    first_wave["lag"] = nif.scan_time_steps(wave, **first_wave).attrs["lag"]
    cases = {"Sheet": (sheet, {}), "Colonies": (colonies, {}), "ERK wave": (wave, first_wave)}
    for name, (data, options) in cases.items():
        radius = nif.interaction_radius(data, **options)
        table = nif.leaders(data, radius, **options)
        short = table["frames"] < 15
        found = f"{radius} {table.attrs['sentence']} Tracks under 15 frames: {short.mean():.0%} of "
        found += f"all, {short[table.nlargest(20, 'net').index].mean():.0%} of the top 20."
        yield {"Data": name, "Result": found}
    onset = nif.onset_times(wave, **first_wave)["onset"]
    rho = nif.leaders(wave, **first_wave)["net"].corr(-onset, method="spearman")
    yield {"Data": "ERK wave", "Result": f"Rank correlation of score and early onset: {rho:.2f}."}
    noisy = [scenes.jittered(sheet, 1, seed, 0.2) for seed in seeds(10)]
    aucs = [
        scenes.auc(nif.leaders(data)["net"], ~data.groupby("track_id")["jittered"].first())
        for data in noisy
    ]
    spread = f"{np.mean(aucs):.2f} ({min(aucs):.2f} to {max(aucs):.2f})"
    yield {
        "Data": "Sheet, a fifth with 1 px of jitter",
        "Result": f"AUC for clean cells: {spread}.",
    }
