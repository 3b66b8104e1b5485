"""Clocks and gauges that all speed benchmarks share."""

import time
import tracemalloc


def best_time(function, repeats=3):
    """The shortest of several runs in seconds, after one run to warm up."""
    function()
    return min(timed(function)[0] for _ in range(repeats))


def timed(function):
    """One run's seconds, and its result."""
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def peak_megabytes(function):
    """The most memory that Python, numpy and numba held at once during one run."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def row(case, measured, target="", met=None):
    return {"case": case, "measured": measured, "target": target, "met": met}
