"""A methods paragraph for a paper, filled in with what was done."""

from typing import Any

import numpy as np

from ..analyses import Settings
from ..core.words import count
from ..influence import ALPHA, CLUSTER_ALPHA, DRIFT_FROM, FALSE_DISCOVERY_RATE
from ..settings.influence import MOTION_SIGNALS

SIGNALS = {"heading": "direction of motion", "turn": "turning angle", "ratio": "channel ratio"}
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


def references(paragraph: str) -> list[str]:
    """Those that the paragraph cites."""
    return sorted(entry for entry in REFERENCES if entry.split()[0] in paragraph)


def methods(settings: Settings, summaries: list[dict[str, Any]], version: str) -> str:
    """For the inputs with these summaries, which were analysed with these settings."""
    kinds = {summary["input"] for summary in summaries}
    windows = sorted({summary["window"] for summary in summaries} - {None})
    sentences = [f"The data were analysed with napari-infoflow {version}.", _calibration(summaries)]
    if windows:
        sentences.append(_flow(settings, windows))
    if any(summary["verdict"] for summary in summaries):
        sentences += [_signal(settings, kinds), _radius(bool(windows))]
    if reaches := [summary["leader_radius"] for summary in summaries if summary["leader_radius"]]:
        units = " or ".join(sorted({summary["unit"] for summary in summaries}))
        sentences.append(_leaders(settings, kinds, f"{_span(reaches, 3)} {units}"))
    return " ".join(filter(None, sentences))


def comparison_methods(tests: set[str], by_replicate: bool, conditions: int) -> str:
    if not tests:
        return "There were too few movies to test the conditions against each other."
    unit = "the mean of each replicate" if by_replicate else "each movie"
    holm = " P values were adjusted over the conditions by Holm's method." * (conditions > 2)
    return (
        f"Conditions were compared by a two-sided {' or '.join(sorted(tests))} with {unit} as one "
        "observation; for the radius, the variance between observations was taken to be at least "
        f"that of their own intervals. Movies without a radius were counted by verdict.{holm}"
    )


def _calibration(summaries: list[dict[str, Any]]) -> str:
    sizes = {s["pixel_size"] for s in summaries if s["unit"] == "µm" and s["window"]}
    intervals = {s["frame_interval"] for s in summaries if s["time_unit"] == "s"}
    known = [f"pixels measured {_span(sizes)} µm"] if sizes else []
    known += [f"frames were {_span(intervals)} s apart"] if intervals else []
    text = " and ".join(known)
    return text and f"{text[0].upper()}{text[1:]}."


def _span(values: Any, digits: int = 4) -> str:
    ends = (min(values), max(values))
    written = (np.format_float_positional(end, digits, fractional=False, trim="-") for end in ends)
    return " to ".join(dict.fromkeys(written))


def _flow(settings: Settings, windows: list[int]) -> str:
    flow = settings.flow
    engine = "OpenPIV, multi-pass" if flow.engine == "openpiv" else "coarse to fine"
    steps = ["background removal"] * flow.remove_background
    steps += ["contrast equalisation"] * flow.equalise
    after = f", after {' and '.join(steps)}" if steps else ""
    return (
        f"Motion between successive frames was measured by particle image velocimetry ({engine}) "
        f"in windows of {_span(windows)} px with {flow.overlap:.0%} overlap{after}; empty, masked "
        "and rejected windows were left out, and never filled in."
    )


def _signal(settings: Settings, kinds: set[str]) -> str:
    chosen = settings.influence
    agent = "cell" if kinds == {"tracks"} and not settings.images.regions else "region"
    source, target = (
        SIGNALS.get(name, name) for name in (chosen.signal, chosen.target_signal or chosen.signal)
    )
    frames = f" in frames {chosen.frames[0]} to {chosen.frames[1] - 1}" if chosen.frames else ""
    common = "motion" if chosen.signal in MOTION_SIGNALS else "signal"
    drift = {
        True: f" Each frame's mean {common} was removed.",
        False: "",
        None: f" Each frame's mean {common} was removed where there were at least {DRIFT_FROM} "
        f"independent {agent}s.",
    }[chosen.remove_drift]
    return (
        f"Transfer entropy (Schreiber 2000) from one {agent}'s {source} to another's {target}"
        f"{frames} was estimated in bits against a cutoff distance (Basak et al. 2020; Sattari et "
        f"al. 2024), with {chosen.bins} bins, steps of {count(chosen.stride, 'frame')}, a lag of "
        f"{count(chosen.lag, 'step')} and a history of {count(chosen.history, 'step')}, and a "
        f"surrogate baseline was subtracted (seed {chosen.seed}).{drift}"
    )


def _radius(from_flow: bool) -> str:
    limit = " Pairs of windows that could see the same cell were not taken as evidence."
    return (
        "The interaction radius is the position of a step fitted to the direct influence by "
        "distance, from a joint regression of each target's next signal on its own past and on "
        f"its neighbours in rings. Influence was tested at α = {ALPHA}, and the 95% interval is "
        f"from a bootstrap over blocks of time, widened by the ring width.{limit * from_flow}"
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
        f"neighbours within {within}, less that from them, less the same difference in reversed "
        f"time. Leaders were tested {test}."
    )
