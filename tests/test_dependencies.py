"""pyproject.toml declares what the source imports, and nothing else."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import napari_infoflow

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))[
    "project"
]
# What a library loads for us, to open a kind of file that it does not itself require.
LOADED_FOR_US = {
    "h5netcdf": "xarray",
    "h5py": "xarray",
    "imagecodecs": "tifffile",
    "openpyxl": "pandas",
}


def names(requirements):
    return {re.match(r"[\w.-]+", each)[0].lower().replace("_", "-") for each in requirements}


def imported():
    modules = set()
    for path in Path(napari_infoflow.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    tops = {module.partition(".")[0] for module in modules}
    tops -= {*sys.stdlib_module_names, napari_infoflow.__name__}
    providers = packages_distributions()
    return names(providers.get(top, [top])[0] for top in tops)


def test_every_import_is_declared():
    extras = PROJECT["optional-dependencies"]
    declared = names([*PROJECT["dependencies"], *extras["formats"], *extras["cluster"]])
    assert imported() - declared == set()


def test_every_dependency_is_used():
    used = imported()
    used |= {name for name, user in LOADED_FOR_US.items() if user in used}
    assert names(PROJECT["dependencies"]) - used == set()
