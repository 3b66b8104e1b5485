"""Time the plugin beside its peers: ``python -m benchmarks.speed [PART ...]``."""

import importlib
import os
import sys
from pathlib import Path

# Peers and plugin get one thread each, unless a case says otherwise.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

PARTS = sorted({path.stem for path in Path(__file__).parent.glob("[a-z]*.py")} - {"timing"})

print("| Case | Measured | Target | |\n|---|---|---|---|")
for part in sys.argv[1:] or PARTS:
    for row in importlib.import_module(f"{__package__}.{part}").measure():
        mark = "" if row["met"] is None else "met" if row["met"] else "**missed**"
        print(f"| {row['case']} | {row['measured']} | {row['target']} | {mark} |", flush=True)
