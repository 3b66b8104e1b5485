import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import napari_infoflow as nif

SOURCE = Path(nif.__file__).parent
# Each part imports only from those before it.
ORDER = [
    *("core", "work", "settings", "info", "flow", "influence", "simulation", "analyses"),
    *("result", "io", "layers", "pipeline", "widgets", "viewer", "cli", "__main__", "__init__"),
]
QT = {"qtpy", "PyQt5", "PyQt6", "PySide6", "superqt", "pyqtgraph", "magicgui"}


def part_of(names):
    return names[1] if names[0] == "viewer" and names[1] in ("layers", "widgets") else names[0]


def imports(path):
    package = ".".join(path.relative_to(SOURCE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


def test_imports_go_one_way_and_only_widgets_use_qt():
    faults = []
    for path in [*SOURCE.rglob("*.py"), *SOURCE.rglob("*.pyi")]:
        part = part_of(path.relative_to(SOURCE).with_suffix("").parts)
        for top, *rest in imports(path):
            backward = top == nif.__name__ and ORDER.index(part_of(rest)) > ORDER.index(part)
            if backward or (top in QT and part != "widgets"):
                faults.append(f"{path.relative_to(SOURCE)} imports {'.'.join([top, *rest])}")
    assert not faults


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, napari_infoflow; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "napari", "pandas", *QT} & set(loaded)


@pytest.mark.parametrize("name", nif.__all__)
def test_public_names_load_and_are_documented(name):
    assert getattr(nif, name).__doc__


def test_no_kernel_uses_numba_threads():
    sources = [path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py")]
    keywords = [n for s in sources for n in ast.walk(ast.parse(s)) if isinstance(n, ast.keyword)]
    assert "parallel" not in {keyword.arg for keyword in keywords}
