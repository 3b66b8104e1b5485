"""The processes that compile ahead. None of these tests waits for a kernel."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from napari_infoflow.pipeline import rehearsal, warming


@pytest.fixture
def cold(monkeypatch, tmp_path):
    """The environment of a user who has compiled nothing."""
    monkeypatch.delenv(warming.SWITCH)
    return os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}


def run(script, environment):
    script = f"import os\nfrom napari_infoflow.pipeline.warming import *\n{script}"
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert not done.stderr
    return done.stdout.decode().split()


def test_every_planned_stage_exists():
    plans = warming.AHEAD_OF_A_CLICK + warming.BESIDE_A_RUN
    assert {stage for plan in plans for stage in plan} == set(rehearsal.STAGES)


def test_nothing_starts_once_all_is_compiled(cold):
    script = "(first,) = start([['done']]); print(first.wait(), len(start([['done']])))"
    assert run(script, cold) == ["0", "0"]


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_no_process_outlives_the_one_that_it_serves(cold, tmp_path, ending):
    (pid,) = run(f"print(start([['cells', 'done']])[0].pid, flush=True); {ending}", cold)
    with suppress(psutil.NoSuchProcess):
        left = psutil.Process(int(pid))
        assert ending
        while left.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.05)
    assert not list(tmp_path.rglob("compiled-*"))


def test_nothing_starts_without_a_cache_to_fill(cold, monkeypatch):
    monkeypatch.setattr(warming, "mark_of_completion", lambda: None)
    assert warming.start(warming.AHEAD_OF_A_CLICK) == []


def test_a_run_keeps_to_its_workers(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    assert [warming.spare_cores(workers) for workers in (1, 2, 9, None)] == [0, 1, 3, 3]
