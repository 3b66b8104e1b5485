import ast
import inspect
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import napari_infoflow as nif
from napari_infoflow import flow

SOURCE = Path(nif.__file__).parent
FILES = {
    path: ast.parse(path.read_text(encoding="utf-8"))
    for path in sorted([*SOURCE.rglob("*.py"), *SOURCE.rglob("*.pyi")])
}
# Each part imports only from those before it.
ORDER = [
    *("core", "work", "settings", "info", "flow", "tracking", "influence", "assays"),
    *("simulation", "analyses", "provenance", "result", "io", "pipeline", "viewer"),
    *("viewer.layers", "entry", "viewer.widgets", "cli", "__main__"),
    "",  # the package itself
]
QT = {"qtpy", "PyQt5", "PyQt6", "PySide6", "superqt", "pyqtgraph", "magicgui"}
FUNCTIONS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (nif, flow)
    for name in module.__all__
    if inspect.isroutine(getattr(module, name))
}


def module_of(path):
    return ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = set(map(module_of, FILES))


def part_of(module):
    inside = module.removeprefix(nif.__name__).lstrip(".")
    return max((part for part in ORDER if f"{inside}.".startswith(f"{part}.")), key=len)


def imports(path):
    """The modules that a file names, also inside functions and for type checkers only."""
    package = ".".join(path.relative_to(SOURCE.parent).parts[:-1])
    for node in ast.walk(FILES[path]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for name in (f"{module}.{alias.name}" for alias in node.names):
                yield name if name in MODULES else module


IMPORTS = {(module_of(path), imported) for path in FILES for imported in imports(path)}
OWN_IMPORTS = {pair for pair in IMPORTS if pair[1] in MODULES}


def parts_that_import(libraries):
    return {part_of(module) for module, name in IMPORTS if name.split(".")[0] in libraries}


def nodes(kind):
    return [node for tree in FILES.values() for node in ast.walk(tree) if isinstance(node, kind)]


def test_imports_go_one_way():
    rank = {module: ORDER.index(part_of(module)) for module in MODULES}
    assert not {(module, other) for module, other in OWN_IMPORTS if rank[other] > rank[module]}


def test_no_modules_import_each_other_in_a_circle():
    graph = TopologicalSorter()
    for module, imported in OWN_IMPORTS:
        graph.add(module, imported)
    graph.prepare()  # raises CycleError, which names the circle


def test_only_the_widgets_use_qt_and_only_the_viewer_uses_napari():
    assert parts_that_import(QT) == {"viewer.widgets"}
    assert parts_that_import({"napari"}) == {"viewer.layers", "viewer.widgets", "cli"}  # its demo


def test_no_two_classes_share_a_name():
    names = Counter(node.name for node in nodes(ast.ClassDef))
    assert not [name for name, uses in names.items() if uses > 1]


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, napari_infoflow; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "napari", "pandas", *QT} & set(loaded)


@pytest.mark.parametrize("name", nif.__all__)
def test_public_names_load_and_are_documented(name):
    assert getattr(nif, name).__doc__


@pytest.mark.parametrize("name", FUNCTIONS)
def test_public_functions_explain_their_parameters_and_result_with_an_example(name):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(FUNCTIONS[name]), flags=re.M)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    signature = inspect.signature(FUNCTIONS[name])
    listed = re.findall(r"^[*\w][*\w, ]*", sections["Parameters"], re.M)
    assert set(signature.parameters) <= set(re.findall(r"\w+", " ".join(listed)))
    assert ("Returns" in sections) == (signature.return_annotation not in (None, "None"))
    assert ">>> " in sections["Examples"]


def test_no_kernel_uses_numba_threads():
    assert "parallel" not in {keyword.arg for keyword in nodes(ast.keyword)}
