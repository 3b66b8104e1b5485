"""How often the default analysis is right: ``python -m benchmarks.accuracy [TABLE ...]``."""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from . import fronts, laws, leaders, radius, real, tracking, waves
from .runs import Runs

TABLES = {
    "laws": laws.known_laws,
    "causeless": laws.causeless,
    "traps": laws.spoiled_flocks,
    "models": laws.other_models,
    "radius": radius.known_radii,
    "needs": radius.needs,
    "mixed": radius.mixed_radii,
    "nulls": radius.nulls,
    "crawling_leaders": leaders.crawling_cells,
    "leaders": leaders.cells,
    "zones": leaders.zones,
    "waves": waves.known_waves,
    "no_waves": waves.look_alikes,
    "links": tracking.links,
    "filmed_laws": tracking.filmed_laws,
    "filmed_nulls": tracking.filmed_nulls,
    "filmed_flocks": tracking.filmed_flocks,
    "fronts": fronts.known_fronts,
    "leading_fronts": fronts.leading_fronts,
    "no_fronts": fronts.no_fronts,
    "real": real.sentences,
    "real_leaders": real.leaders,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--first-seed", type=int, default=Runs.first_seed)
    parser.add_argument("--share", type=float, default=1, help="run this share of the seeds")
    parser.add_argument("--jobs", type=int, help="how many processes; by default one a core")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.tables if name not in TABLES]:
        parser.error(f"there is no table {unknown[0]}. Choose from {', '.join(TABLES)}")

    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # in each process
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
        runs = Runs(arguments.first_seed, arguments.share, pool.map)
        for name in arguments.tables or TABLES:
            print(f"\n{name}\n")
            for number, row in enumerate(TABLES[name](runs)):
                if not number:
                    print("|", " | ".join(row), "|\n|" + "---|" * len(row))
                print("|", " | ".join(map(str, row.values())), "|", flush=True)


if __name__ == "__main__":
    main()
