"""Public tracks and movies, in the folder that INFOFLOW_REAL_DATA names."""

import os
from pathlib import Path

import numpy as np

import napari_infoflow as nif

from . import scenes

FOLDER = os.environ.get("INFOFLOW_REAL_DATA")
SHEET, COLONIES, WAVE = (
    "tracks/cell_sheet/centroids.csv",
    "tracks/btrack/tracks.csv",
    "tracks/erk_wave/arcos_data_2.csv",
)
FIRST_WAVE = {"signal": "m", "frames": (0, 150)}
# Each file or folder, and all that is typed in for it.
DATA = [
    (SHEET, {}),
    ("tracks/dense_island/spots.csv", {}),
    (COLONIES, {}),
    (WAVE, {"signal": "m"}),
    (WAVE, FIRST_WAVE),
    ("tracks/calcium_multi_measure/wild_type.csv", {"signal": "Mean"}),
    ("tracks/trackmate_simple_xml/20.09_tracks.xml", {}),
    ("tracks/trackmate_model/Ecoli_growth_on_agar_pad.xml", {}),
    ("tracks/trackmate_model/Celegans-5pc-17timepoints.xml", {}),
    ("tracks/manual_tracking/test_airyscan_tracks.csv", {}),
    ("tracks/imaris/DemoDataset1_20190523_CD8green_Position.csv", {}),
    ("tracks/cellprofiler_and_mosaic/mosaic_tracks.csv", {}),
    ("movies/fly_epithelium", {}),
    ("movies/sparse_cells/B3_3_frames1-120.tif", {}),
    ("movies/bacteria_droplet", {}),
    ("movies/bacterial_monolayer/monolayer.tif", {}),
    ("movies/zebrafish_nuclei/nuclei.tif", {}),
    ("movies/video/example_video.mp4", {}),
    ("movies/imagej_and_czi/xyt_calibrated_16bit__golgi_bfa_sum_projection.tif", {}),
    ("movies/nd2/cluster.nd2", {}),
]


def _sentence(path, options):
    row = {
        "Data": f"`{path}`",
        "Options": ", ".join(f"`{name}={value!r}`" for name, value in options.items()),
    }
    try:
        found = nif.analyze(Path(FOLDER, path), {"influence": options}).radius
    except nif.InputError as error:
        return row | {"Verdict": "refused", "Sentence": error}
    return row | {"Verdict": f"`{found.verdict}`", "Sentence": found}


def sentences(runs):
    if FOLDER:
        yield from runs.map(_sentence, *zip(*DATA, strict=True))


def _clean_cells_auc(sheet, seed):
    noisy = scenes.jittered(sheet, 1, seed, 0.2)
    return scenes.auc(nif.leaders(noisy)["net"], ~noisy.groupby("track_id")["jittered"].first())


def leaders(runs):
    if not FOLDER:
        return
    sheet, colonies, wave = (nif.read_tracks(Path(FOLDER, p)) for p in (SHEET, COLONIES, WAVE))
    cases = {"Sheet": (sheet, {}), "Colonies": (colonies, {}), "ERK wave": (wave, FIRST_WAVE)}
    tables = {name: nif.leaders(data, **options) for name, (data, options) in cases.items()}
    for name, table in tables.items():
        short = table["frames"] < 15
        found = f"{table.attrs['sentence']} Tracks under 15 frames: {short.mean():.0%} of "
        found += f"all, {short[table.nlargest(20, 'net').index].mean():.0%} of the top 20."
        yield {"Data": name, "Result": found}
    onset = nif.onset_times(wave, **FIRST_WAVE)["onset"]
    rho = tables["ERK wave"]["net"].corr(-onset, method="spearman")
    yield {"Data": "ERK wave", "Result": f"Rank correlation of score and early onset: {rho:.2f}."}
    aucs = runs(10, _clean_cells_auc, sheet)
    spread = f"{np.mean(aucs):.2f} ({min(aucs):.2f} to {max(aucs):.2f})"
    yield {
        "Data": "Sheet, a fifth with 1 px of jitter",
        "Result": f"AUC for clean cells: {spread}.",
    }
