"""How often the default analysis is right: ``python -m benchmarks.accuracy [TABLE ...]``."""

import argparse

from . import leaders, radius, real

TABLES = {
    "radius": radius.known_radii,
    "needs": radius.needs,
    "mixed": radius.mixed_radii,
    "nulls": radius.nulls,
    "leaders": leaders.cells,
    "zones": leaders.zones,
    "real": real.tracks,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
parser.add_argument("--first-seed", type=int, default=5000)
parser.add_argument("--share", type=float, default=1, help="run this share of the seeds")
arguments = parser.parse_args()


def seeds(count):
    return range(arguments.first_seed, arguments.first_seed + round(count * arguments.share))


for name in arguments.tables or TABLES:
    print(f"\n{name}\n")
    for number, row in enumerate(TABLES[name](seeds)):
        if not number:
            print("|", " | ".join(row), "|\n|" + "---|" * len(row))
        print("|", " | ".join(map(str, row.values())), "|", flush=True)
