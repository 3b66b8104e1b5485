"""numba's cache, in a copy of the package's core that is edited between runs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from napari_infoflow import core

USER = """
from .kernels import kernel
from .numbers import OFFSET
from .pairs import Pair, total
from .words import describe

@kernel
def run(pair):
    return total(pair) + OFFSET
"""
PAIRS = """
from typing import NamedTuple
from .kernels import kernel

class Pair(NamedTuple):
    a: int
    b: int

@kernel
def total(pair):
    return pair.a + pair.b
"""
SCRIPT = "from toy.user import *; print(run(Pair(2, 3)), len(run.stats.cache_hits))"


@pytest.fixture
def toy(tmp_path):
    (folder := tmp_path / "toy").mkdir()
    shutil.copy(Path(core.__file__).with_name("kernels.py"), folder)
    files = {"user": USER, "pairs": PAIRS, "numbers": "OFFSET = 10", "words": "def describe(): 1"}
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def run(folder, script=SCRIPT, **variables):
    kept = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", script]
    return subprocess.check_output(command, cwd=folder, env=kept | variables, text=True).split()


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_a_kernel_is_compiled_again_only_when_what_it_uses_changes(toy):
    assert run(toy.parent) == ["15", "0"]
    edit(toy / "words.py", "1", "2")
    assert run(toy.parent) == ["15", "1"]
    edit(toy / "pairs.py", "pair.a + pair.b", "pair.a * pair.b")
    assert run(toy.parent) == ["16", "0"]
    edit(toy / "numbers.py", "10", "20")
    assert run(toy.parent) == ["26", "0"]


def test_a_cache_from_before_a_module_moved_is_not_opened(toy):
    run(toy.parent)
    (toy / "pairs.py").rename(toy / "couples.py")
    edit(toy / "user.py", ".pairs", ".couples")
    assert run(toy.parent) == ["15", "0"]


def test_a_kernel_that_another_process_is_compiling_is_loaded_from_it(toy):
    """The second process starts once the first is compiling, which goes on once it waits."""
    script = f"""
import subprocess, sys
from numba.core import event
from toy.user import *

class Meeting(event.Listener):
    second = None
    def on_start(self, _):
        if len(sys.argv) > 1:
            print("waiting", flush=True)
        elif not self.second:
            self.second = subprocess.Popen([*sys.orig_argv, "second"], stdout=subprocess.PIPE)
            self.second.stdout.readline()
    def on_end(self, _):
        pass

event.register("numba:compile", meeting := Meeting())
{SCRIPT}
if meeting.second:
    print(meeting.second.communicate()[0].decode())
"""
    assert run(toy.parent, script) == ["15", "0", "15", "1"]


def test_a_read_only_install_without_a_home_runs(tmp_path):
    """Files stand where the folders would go, which stops even an administrator."""
    source = Path(core.__file__).parents[1]
    copy = tmp_path / source.name
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {file.parent for file in copy.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    script = """
import pandas as pd, napari_infoflow.pipeline
from napari_infoflow.core import rows
tracks = pd.DataFrame({"track_id": 1, "t": [0, 1], "y": 0.0, "x": 0.0})
print(*rows.as_rows(tracks).following, rows.__file__)
"""
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(home))
    assert run(tmp_path, script, **homes) == ["1", "-1", str(copy / "core" / "rows.py")]
