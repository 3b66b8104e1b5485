"""Reports: one HTML file, with its pictures and a methods paragraph for a paper inside it."""

import os
from base64 import b64encode
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np
import pandas as pd

from ..analyses import LEADERS, RADIUS, Settings, laws_with_units, recognise
from ..core.signals import signal_kind
from ..core.words import count, digits, p_text, quantity, readable
from ..influence import CLUSTER_ALPHA, DRIFT_FROM, FALSE_DISCOVERY_RATE, RADIUS_ALPHA
from ..io.files import Location
from ..io.results import figures, summary_figure
from ..io.results.canvas import figure_of, rendered
from ..io.results.writing import write_text
from ..provenance import VERSION
from ..result import Result
from .comparison import LAW_MEASURES, QUALITY, Batch, measures_in, readable_tests, units_of

SCREEN_DPI = 220
TOP_LEADERS = 10
CELL_LEADERS = (
    "Tracked cells were scored in the same way within the reach that the tracks showed, and tested "
    f"at a false discovery rate of {FALSE_DISCOVERY_RATE} (Benjamini and Hochberg 1995)."
)
REFERENCES = (
    "Schreiber T (2000). Measuring information transfer. Phys. Rev. Lett. 85, 461. "
    "doi:10.1103/PhysRevLett.85.461",
    "Basak US, Sattari S, Horikawa K, Komatsuzaki T (2020). Inferring domain of interactions "
    "among particles from ensemble of trajectories. Phys. Rev. E 102, 012404. "
    "doi:10.1103/PhysRevE.102.012404",
    "Sattari S et al. (2024). Inferring the roles of individuals in collective systems using "
    "information-theoretic measures of influence. Biophys. Physicobiol. 21, e211014. "
    "doi:10.2142/biophysico.bppb-v21.s014",
    "Lizier JT, Prokopenko M, Zomaya A (2008). Local information transfer as a spatiotemporal "
    "filter for complex systems. Phys. Rev. E 77, 026110. doi:10.1103/PhysRevE.77.026110",
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. J. R. Stat. Soc. B 57, 289. "
    "doi:10.1111/j.2517-6161.1995.tb02031.x",
)

_pages = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_pages.filters |= {
    "figure": lambda value: "–" if pd.isna(value) else digits(float(value)).replace("-", "−"),
    "share": lambda value: "–" if pd.isna(value) else f"{value:.0%}",
    "text": lambda value: "–" if pd.isna(value) else value,
    "p": lambda value: "–" if pd.isna(value) else p_text(value).removeprefix("p ").lstrip("= "),
    "quantity": lambda value, unit: (
        "–" if pd.isna(value) else quantity(value, unit).replace("-", "−")
    ),
}


def report(result: Result | Batch, path: Location) -> Path:
    """Write the report of one result, or of a batch, as a single HTML file.

    Parameters
    ----------
    result : Result or Batch
    path : str or path
        The file. One of that name is replaced.

    Returns
    -------
    Path

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.report(nif.analyze(nif.simulate(40, 25, 150, 45, 2)), "report.html").name
    'report.html'
    """
    path = Path(path).expanduser()
    if isinstance(result, Result):
        drawn = figures(result)
        drawn |= {"summary": summary_figure(result)} if drawn else {}
        write_text(movie_page(result, drawn, {}), path)
    else:
        plots = result.comparison.plots() if result.comparison else {}
        drawn = {name: figure_of(plot) for name, plot in plots.items()}
        write_text(batch_page(result, drawn, path.absolute().parent), path)
    return path


def movie_page(result: Result, drawn: dict[str, Any], written: Mapping[str, bytes]) -> str:
    """With the figures that were `drawn`, of which some may be `written` as PNG already."""
    summary, settings, leaders = result.summary(), result.settings, result.leaders
    described = settings.updated(images={"regions": "drawn"} if result.regions is not None else {})
    columns = [] if result.tracks is None else list(result.tracks)
    paragraph = _methods(described, [summary], result.provenance.version, columns)
    data = result.tracks if result.field is None else result.field
    notes = [] if data is None else list(data.attrs.get("notes", []))
    if result.tracking and result.tracks is not None:
        notes += result.tracks.attrs.get("notes", [])
    if result.background is not None:
        notes += result.background.attrs.get("notes", [])
    top = pd.DataFrame()
    if result.cell_leaders is not None:
        leaders = result.cell_leaders
    if leaders is not None and leaders.attrs.get("kind") != "regions":
        top = leaders[leaders["is_leader"]].nlargest(TOP_LEADERS, "net")
    return _pages.get_template("movie.html").render(
        title=Path(result.provenance.source or "Analysis").name,
        result=result,
        summary=summary,
        units=units_of(pd.DataFrame([summary])),
        frames=None if data is None else len(pd.unique(data["t"].values)) + (data is result.field),
        notes=dict.fromkeys(notes),
        drawn=_pictures(drawn, written),
        top=top,
        laws=laws_with_units(result.radius) if result.radius else None,
        questions={"flow": "How do the cells move?", "cells": "Can single cells be followed?"}
        | {"cell_leaders": ""}
        | {one.name: one.question for one in (RADIUS, LEADERS)},
        extras=_further_answers(result, drawn),
        methods=paragraph,
        references=_references(paragraph),
        settings=settings.to_toml(),
    )


def _further_answers(result: Result, drawn: dict[str, Any]) -> list[tuple[str, str]]:
    """Each extra's title and sentence, unless that would describe a layer which is not drawn."""
    answers = []
    for name, part in result.extras.items():
        found = result.declaration_of(name) or recognise(part)
        sentence = part.attrs.get("sentence")
        if found and (not found.layers(part) or any(key.startswith(name) for key in drawn)):
            sentence = found.sentence(part)
        if sentence:
            answers.append((found.title if found else name, sentence))
    return answers


def batch_page(batch: Batch, drawn: dict[str, Any], folder: Path) -> str:
    """For a page in `folder`, from which it links to each input's own report."""
    table, comparison = batch.table, batch.comparison
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    paragraph = _methods(batch.settings, [row for row in rows if row["verdict"]], VERSION)
    if batch.pooled:
        paragraph += " The movies of each condition were also pooled, as further blocks."
    if comparison:
        tests, by_replicate = set(comparison.table["test"]) - {""}, table["replicate"].notna().any()
        paragraph += " " + _comparison_methods(tests, by_replicate)
    base = batch.folder.as_uri()
    with suppress(ValueError):  # on another drive
        base = quote(os.fsencode(Path(os.path.relpath(batch.folder, folder)).as_posix()))
    return _pages.get_template("batch.html").render(
        title=batch.folder.name,
        batch=batch,
        comparison=comparison,
        rows=rows,
        units=units_of(table),
        tests=comparison and list(readable_tests(comparison.table).itertuples()),
        measures=measures_in(comparison.movies) if comparison else {},
        speeds=readable(units_of(table)["speed"], table["speed"]),
        base=base,
        laws=[name for name in drawn if name in LAW_MEASURES] or ["radius"],
        further=[name for name in drawn if name not in ("radius", *LAW_MEASURES, *QUALITY)],
        drawn=_pictures(drawn, {}),
        methods=paragraph,
        references=_references(paragraph),
        settings=batch.settings.to_toml(),
    )


def _pictures(drawn: dict[str, Any], written: Mapping[str, bytes]) -> dict[str, dict[str, str]]:
    return {
        name: {
            "png": b64encode(written.get(name) or rendered(figure, "png", SCREEN_DPI)).decode(),
            "caption": figure.get_label(),
        }
        for name, figure in drawn.items()
    }


def _references(paragraph: str) -> list[str]:
    """Those that the paragraph cites."""
    return sorted(entry for entry in REFERENCES if entry.split()[0] in paragraph)


def _methods(
    settings: Settings, summaries: list[dict[str, Any]], version: str, columns: Collection[Any] = ()
) -> str:
    """For the inputs with these summaries, which were analysed with these settings.

    The tracks' own `columns` tell a column from the built-in signal of the same name.
    """
    kinds = {summary["input"] for summary in summaries}
    windows = sorted({summary["window"] for summary in summaries} - {None})
    sentences = [f"The data were analysed with napari-infoflow {version}.", _calibration(summaries)]
    if windows:
        sentences.append(_flow(settings, windows))
    if tracked := any(summary["cell_leaders"] is not None for summary in summaries):
        sentences.append(_tracking(settings, kinds))
    if judged := [summary for summary in summaries if summary["verdict"]]:
        forces = any(summary["push_verdict"] != "unresolved" for summary in judged)
        sentences += [
            _signal(settings, judged[0], kinds, columns),
            _laws(forces, bool(windows) and "flow" in kinds),
        ]
    if reaches := [summary["leader_radius"] for summary in summaries if summary["leader_radius"]]:
        units = " or ".join(sorted({summary["unit"] for summary in summaries}))
        sentences.append(
            _leaders(settings, {"flow"} if tracked else kinds, f"{_span(reaches, 3)} {units}")
        )
        sentences.append(CELL_LEADERS * tracked)
    return " ".join(filter(None, sentences))


def _comparison_methods(tests: set[str], by_replicate: bool) -> str:
    if not tests:
        return "There were too few movies to test the conditions against each other."
    unit = "the mean of each replicate" if by_replicate else "each movie"
    return (
        f"Conditions were compared by a two-sided {' or '.join(sorted(tests))} with {unit} as one "
        "observation; each law's reach and strength were compared on their own, and the variance "
        "of a reach was taken to be at least that of its own intervals. P values were adjusted "
        "over all measures and conditions by Holm's method."
    )


def _calibration(summaries: list[dict[str, Any]]) -> str:
    sizes = {s["pixel_size"] for s in summaries if s["unit"] == "µm" and s["window"]}
    intervals = {s["frame_interval"] for s in summaries if s["time_unit"] == "s"}
    known = [f"pixels measured {_span(sizes)} µm"] if sizes else []
    if intervals:
        factor, unit = readable("s", list(intervals))
        known.append(f"frames were {_span([factor * one for one in intervals])} {unit} apart")
    text = " and ".join(known)
    return text and f"{text[0].upper()}{text[1:]}."


def _span(values: Any, digits: int = 4) -> str:
    ends = (min(values), max(values))
    written = (np.format_float_positional(end, digits, fractional=False, trim="-") for end in ends)
    return " to ".join(dict.fromkeys(written))


def _flow(settings: Settings, windows: list[int]) -> str:
    flow = settings.flow
    engine = "OpenPIV, multi-pass" if flow.engine == "openpiv" else "coarse to fine"
    filters = ["background removal"] * flow.remove_background
    filters += ["contrast equalisation"] * flow.equalise
    after = f", after {' and '.join(filters)}" if filters else ""
    return (
        f"Motion between successive frames was measured by particle image velocimetry ({engine}) "
        f"in windows of {_span(windows)} px with {flow.overlap:.0%} overlap{after}; empty, masked "
        "and rejected windows were left out, and never filled in."
    )


def _tracking(settings: Settings, kinds: set[str]) -> str:
    chosen = settings.tracking
    size = f"{chosen.diameter:g} px" if chosen.diameter else "a size chosen from the images"
    return (
        f"Cells were found as the labels of a segmentation, or else as blobs of {size} in a "
        "Laplacian of Gaussian, and linked by optimal assignment to the positions that their "
        f"neighbours' flow predicted, across gaps of up to {count(chosen.max_gap, 'frame')}; "
        "a track was ended where a link was in doubt. The laws were measured on the "
        f"{' or the '.join(sorted(kinds))}."
    )


def _signal(
    settings: Settings, used: dict[str, Any], kinds: set[str], columns: Collection[Any]
) -> str:
    chosen = settings.influence
    automatic = " The lag and the length of a step were chosen from the data."
    agent = "cell" if kinds == {"tracks"} and not settings.images.regions else "region"
    names = chosen.signal, chosen.target_signal or chosen.signal
    source, target = (signal_kind(name, columns) for name in names)
    frames = f" in frames {chosen.frames[0]} to {chosen.frames[1] - 1}" if chosen.frames else ""
    common = "motion" if source.origin == "motion" else "signal"
    drift = {
        True: f" Each frame's mean {common} was removed.",
        False: "",
        None: f" Each frame's mean {common} was removed where there were at least {DRIFT_FROM} "
        f"independent {agent}s.",
    }[chosen.remove_drift]
    return (
        f"Transfer entropy (Schreiber 2000) from one {agent}'s {source.wording} to another's "
        f"{target.wording}"
        f"{frames} was estimated in bits against a cutoff distance (Basak et al. 2020; Sattari et "
        f"al. 2024), with {chosen.bins} bins, steps of {count(used['stride'], 'frame')}, a lag of "
        f"{count(used['lag'], 'step')} and a history of {count(chosen.history, 'step')}, and a "
        f"surrogate baseline was subtracted (seed {chosen.seed})."
        f"{automatic * (not (chosen.lag or chosen.stride))}{drift}"
    )


def _laws(forces: bool, from_flow: bool) -> str:
    model = (
        "Pushing, pulling and following were measured by a joint regression of each cell's next "
        "step on its own last steps and, in rings of distance, on its neighbours' steps and the "
        "directions to them."
        if forces
        else "Following was measured by a joint regression of each target's next signal on its own "
        "past and on its neighbours' signal in rings of distance."
    )
    limit = " Pairs of windows that could see the same cell were not taken as evidence."
    return (
        f"{model} A law was tested at α = {RADIUS_ALPHA}; its reach is where a drop fits the "
        "rings' weights best, with a 95% interval from a bootstrap over blocks of time and space. "
        "It counted as an interaction radius only where a sharp edge, a delay or a response to "
        f"the neighbours' positions set it apart from a shared flow.{limit * from_flow}"
    )


def _leaders(settings: Settings, kinds: set[str], within: str) -> str:
    by_cluster = kinds == {"flow"} and not settings.images.regions
    test = (
        f"as clusters of regions, against sign-flipped blocks of time, at α = {CLUSTER_ALPHA}"
        if by_cluster
        else f"over blocks of time, at a false discovery rate of {FALSE_DISCOVERY_RATE} "
        "(Benjamini and Hochberg 1995)"
    )
    return (
        "The leader score is the mean local transfer entropy (Lizier et al. 2008) to the "
        f"neighbours within {within}, less that from them, corrected for how cleanly each is "
        f"measured. Leaders were tested {test}."
    )
