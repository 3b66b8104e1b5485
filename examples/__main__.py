"""Redraw the results of the two papers: ``python -m examples [FOLDER]``."""

import argparse
from pathlib import Path

from . import alignment_figures, interaction_types, networks, toy_model, two_radii

parser = argparse.ArgumentParser(prog="python -m examples", description=__doc__)
parser.add_argument("folder", nargs="?", type=Path, default=Path("figures"))
folder = parser.parse_args().folder
folder.mkdir(parents=True, exist_ok=True)
for example in interaction_types, two_radii, networks, toy_model, alignment_figures:
    print(f"\n{example.__doc__.splitlines()[0]}", flush=True)
    example.draw(folder)
print(f"\nThe figures are in {folder.resolve()}")
