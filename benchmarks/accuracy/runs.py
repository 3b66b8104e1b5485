"""The runs behind a table: one for each seed, spread over processes."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import napari_infoflow as nif

VERDICTS = ("none", "unresolved", "together", "gradual", "edge")


@dataclass(frozen=True)
class Runs:
    """``runs(count, function, *args)`` lists ``function(*args, seed)`` for `count` seeds."""

    first_seed: int = 5000
    share: float = 1.0  # of the seeds that a table asks for
    map: Callable = map

    def __call__(self, count, function, *args, **options):
        seeds = range(self.first_seed, self.first_seed + max(1, round(count * self.share)))
        return list(self.map(partial(function, *args, **options), seeds))


def answer(data, **options):
    return plain(nif.interaction_radius(data, **options))


def plain(found):
    """What the tables read of an analysis, small enough to pass between processes."""
    names = ("verdict", "radius", "interval", "laws", "notes")
    return SimpleNamespace(**{name: getattr(found, name) for name in names})


def verdict_counts(verdicts):
    counts = Counter(verdicts)
    return {f"`{verdict}`": counts[verdict] for verdict in VERDICTS}


def goal(met):
    return {"Goal": "" if met is None else "met" if met else "**missed**"}
