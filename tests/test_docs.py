"""The manual's examples run, its links lead somewhere, and its reference matches the code."""

import doctest
import importlib
import inspect
import math
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile

import napari_infoflow as nif
from napari_infoflow.settings.influence import SignalSettings

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
API = (ROOT / "docs/api.md").read_text(encoding="utf-8")
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PIVLAB_HEADER = (
    "PIVlab\nFRAME: 1, filenames: A: a.tif & B: b.tif\nx [px],y [px],u [px/frame],v [px/frame]"
)


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    """Each Python block, padded so that a traceback gives its line in the page."""
    text = text_of(page)
    blocks = (block for block in FENCED.finditer(text) if block[1] == "python")
    return ["\n" * text.count("\n", 0, block.start(2)) + block[2] for block in blocks]


def prose(page):
    return FENCED.sub("", text_of(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def modules_with_examples():
    files = (path for path in sorted(ROOT.glob("src/**/*.py")) if ">>> " in text_of(path))
    return [".".join(path.relative_to(ROOT / "src").with_suffix("").parts) for path in files]


def call_of(name):
    """A function's signature as the reference writes it, or a class's name."""
    if inspect.isclass(public := getattr(nif, name)):
        return name
    written = inspect.signature(inspect.unwrap(public))  # with **options, not each of them
    bare = [p.replace(annotation=p.empty) for p in written.parameters.values()]
    return f"{name}{inspect.Signature(bare)}".replace(repr(math.pi), "π")


def first_cells(header, cells=1):
    """The code in the first cells of each row, in the reference's tables with this header."""
    tables = re.findall(rf"^\| {header} \|.*\n((?:\|.*\n)+)", API, re.MULTILINE)
    return re.findall(r"^\|" + r" `([^`]+)` \|" * cells, "".join(tables), re.MULTILINE)


@pytest.fixture(scope="module")
def flock():
    tracks = nif.simulate(260, 100, seed=1)
    return tracks, np.asarray(nif.render(tracks))


@pytest.fixture
def readers_folder(flock, tmp_path, monkeypatch):
    """The working folder, with the files that the examples name."""
    tracks, movie = flock
    monkeypatch.chdir(tmp_path)
    channels = np.stack([movie, movie], axis=1)
    tifffile.imwrite("movie.tif", channels, imagej=True, metadata={"axes": "TCYX"})
    tracks.to_csv("spots.csv", index=False)
    Path("pivlab_exports").mkdir()
    vectors = [(x, y, 1, 0) for x in (16, 32, 48) for y in (16, 32, 48)]
    np.savetxt("pivlab_exports/1.txt", vectors, "%d", ",", header=PIVLAB_HEADER, comments="")


@pytest.fixture
def windowless_napari(monkeypatch):
    import napari
    from napari.components import ViewerModel
    from npe2 import PluginManager, PluginManifest

    plugins = PluginManager()  # with this plugin alone, whatever else is installed
    plugins.register(PluginManifest.from_distribution("napari-infoflow"))
    monkeypatch.setattr(PluginManager, "instance", lambda: plugins)
    monkeypatch.setattr(napari, "Viewer", ViewerModel)
    monkeypatch.setattr(napari, "run", lambda: None)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, readers_folder, windowless_napari):
    names = {}
    for code in examples(page):
        exec(compile(code, str(page), "exec"), names)


def test_only_the_slurm_example_is_not_run():
    blocks = [block for page in PAGES for block in FENCED.findall(text_of(page))]
    (skipped,) = [code for language, code in blocks if language == "py"]
    assert "SLURMCluster" in skipped
    compile(skipped, "the SLURM example", "exec")


def test_the_settings_file_example_loads(tmp_path):
    blocks = FENCED.findall(text_of(ROOT / "docs/results.md"))
    (example,) = [code for language, code in blocks if language == "toml"]
    (tmp_path / "settings.toml").write_text(example, encoding="utf-8")
    assert nif.Settings.from_toml(tmp_path / "settings.toml").flow.window == 32


@pytest.mark.parametrize("module", modules_with_examples())
def test_docstring_examples_give_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(importlib.import_module(module), verbose=False)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_images_exist(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_reference_has_every_public_name_with_its_signature():
    assert sorted(first_cells("Name")) == sorted(map(call_of, nif.__all__))


def test_the_reference_has_every_shared_option_with_its_default():
    parameters = inspect.signature(nif.as_agents).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
    defaults |= SignalSettings().model_dump()
    assert dict(first_cells("Option", 2)) == {name: repr(value) for name, value in defaults.items()}
