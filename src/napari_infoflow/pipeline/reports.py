"""Reports: one HTML file, with its pictures inside it."""

import os
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import jinja2
import pandas as pd

from ..core.words import digits
from ..io.files import Location
from ..io.results import figures
from ..io.results.canvas import rendered
from ..io.results.writing import write_text
from ..result import Result
from ..result.provenance import VERSION
from .comparison import p_text, units_of
from .comparison_plots import comparison_figures
from .methods import comparison_methods, methods, references

if TYPE_CHECKING:
    from .batch import Batch

SCREEN_DPI = 150
TOP_LEADERS = 10

_pages = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_pages.filters |= {
    "figure": lambda value: "–" if pd.isna(value) else digits(float(value)).replace("-", "−"),
    "share": lambda value: "–" if pd.isna(value) else f"{value:.0%}",
    "text": lambda value: "–" if pd.isna(value) else value,
    "p": lambda value: "–" if pd.isna(value) else p_text(value).removeprefix("p ").lstrip("= "),
    "png": lambda drawn: b64encode(rendered(drawn, "png", SCREEN_DPI)).decode(),
}


def report(result: "Result | Batch", path: Location) -> Path:
    """Write the report of one result, or of a batch, as a single HTML file. Returns its path."""
    path = Path(path).expanduser()
    if isinstance(result, Result):
        write_text(movie_page(result, figures(result)), path)
    else:
        drawn = comparison_figures(result.comparison) if result.comparison else {}
        write_text(batch_page(result, drawn, path.absolute().parent), path)
    return path


def movie_page(result: Result, drawn: dict[str, Any]) -> str:
    summary, settings, leaders = result.summary(), result.settings, result.leaders
    described = settings.updated(images={"regions": "drawn"} if result.regions is not None else {})
    paragraph = methods(described, [summary], result.provenance.version)
    data = result.tracks if result.field is None else result.field
    notes = [] if data is None else list(data.attrs.get("notes", []))
    if result.background is not None:
        notes += result.background.attrs.get("notes", [])
    top = pd.DataFrame()
    if leaders is not None and leaders.attrs.get("kind") != "regions":
        top = leaders[leaders["is_leader"]].nlargest(TOP_LEADERS, "net")
    return _pages.get_template("movie.html").render(
        title=Path(result.provenance.source or "Analysis").name,
        result=result,
        summary=summary,
        units=units_of(pd.DataFrame([summary])),
        frames=None if data is None else len(pd.unique(data["t"].values)) + (data is result.field),
        notes=dict.fromkeys(notes),
        drawn=drawn,
        top=top,
        extras=[
            part.attrs["sentence"] for part in result.extras.values() if "sentence" in part.attrs
        ],
        methods=paragraph,
        references=references(paragraph),
        settings=settings.to_toml(),
    )


def batch_page(batch: "Batch", drawn: dict[str, Any], folder: Path) -> str:
    """For a page in `folder`, from which it links to each input's own report."""
    table, comparison = batch.table, batch.comparison
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    paragraph = methods(batch.settings, [row for row in rows if row["verdict"]], VERSION)
    if comparison:
        tests, by_replicate = set(comparison.table["test"]) - {""}, table["replicate"].notna().any()
        paragraph += " " + comparison_methods(tests, by_replicate, len(comparison.verdicts))
    base = batch.folder.as_uri()
    with suppress(ValueError):  # on another drive
        base = quote(os.fsencode(Path(os.path.relpath(batch.folder, folder)).as_posix()))
    return _pages.get_template("batch.html").render(
        title=batch.folder.name,
        batch=batch,
        comparison=comparison,
        rows=rows,
        units=units_of(table),
        base=base,
        drawn=drawn,
        methods=paragraph,
        references=references(paragraph),
        settings=batch.settings.to_toml(),
    )
