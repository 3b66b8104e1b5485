"""The wells and positions of a table that holds several movies."""

import numpy as np
import pandas as pd
from natsort import natsorted

from ..files import check_choice
from ..tables import one_spelling
from .columns import matches

_NAMED = "(image)?(metadata)?({})(id|name|no|nr|number|index)?"
WELLS = _NAMED.format("plate|well|dish|movie|video|experiment|replicate|group(?=number)")
POSITIONS = _NAMED.format("site|(stage)?position|pos|series|scene|field|fov|fieldofview")
# These may as well name kinds of cells within one movie.
LOOSE = _NAMED.format("condition|treatment|sample|group|file|embryo|dataset|row|col(umn)?")


def scene_columns(table: pd.DataFrame, roles: dict[str, str]) -> list[str]:
    """The columns whose values tell one movie from another."""
    if "scene" in roles:
        return [roles["scene"]]
    free = [name for name in table.columns if name not in roles.values()]
    named = [name for name in free if may_name_scenes(name) and _are_labels(table, name, roles)]
    found = [name for name in named if not matches(name, LOOSE) and _divides(table, name, roles)]

    def repeats(names: list[str]) -> int:
        return int(table.duplicated([*names, roles["track_id"], roles["t"]]).sum())

    for name in named:  # track numbers that start again
        if name not in found and repeats([*found, name]) < repeats(found):
            found.append(name)
    return sorted(found, key=lambda name: matches(name, POSITIONS))


def may_name_scenes(name: str) -> bool:
    return matches(name, f"{WELLS}|{POSITIONS}|{LOOSE}")


def scenes_in(table: pd.DataFrame, names: list[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's scene, and each scene's values in the columns `names`, in natural order."""
    labels = pd.DataFrame({name: _as_words(table[name]) for name in names})
    scenes = pd.MultiIndex.from_tuples(natsorted(set(labels.drop_duplicates().itertuples(False))))
    return scenes.get_indexer(pd.MultiIndex.from_frame(labels)), scenes.to_frame(False, name=names)


def wells_of(scenes: pd.DataFrame) -> list[str]:
    """What the positions of one well or dish have in common."""
    wells = scenes[[name for name in scenes.columns if not matches(name, POSITIONS)]]
    return [" ".join(row) for row in wells.to_numpy()]


def one_scene(
    table: pd.DataFrame, roles: dict[str, str], scene: int, notes: list[str]
) -> pd.DataFrame:
    """The rows of one movie. A table of a single movie goes with any scene of an image."""
    if not (names := scene_columns(table, roles)):
        return table
    rows, scenes = scenes_in(table, names)
    check_choice("scene", scene, len(scenes))
    label = ", ".join(f"{name} {value}" for name, value in scenes.iloc[scene].items())
    notes.append(f"This is scene {scene} of {len(scenes)}, counted from 0: {label}.")
    table = table[rows == scene]
    if matches(roles["t"], "imagenumber"):  # CellProfiler counts on through all its movies
        images = (table[roles["t"]] - table[roles["t"]].min()).astype(np.int64)
        table = table.assign(**{roles["t"]: 1 + images // (np.gcd.reduce(images.unique()) or 1)})
    return table


def _as_words(column: pd.Series) -> np.ndarray:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    words = [f"{value:.15g}" if isinstance(value, float) else str(value) for value in values]
    return np.array(one_spelling(words), object)[codes]


def _are_labels(table: pd.DataFrame, name: str, roles: dict[str, str]) -> bool:
    """Words or whole numbers, which last for several frames."""
    column = table[name]
    if pd.api.types.is_float_dtype(column) and (column.dropna() % 1).any():
        return False
    return column.nunique() > 1 and table.groupby(name)[roles["t"]].nunique().median() > 1


def _divides(table: pd.DataFrame, name: str, roles: dict[str, str]) -> bool:
    """Whether each value has tracks or frames of its own. A position may be front or rear, too."""
    words = pd.Series(table[name].dropna().unique()).astype(str)
    if matches(name, POSITIONS) and not words.str.contains(r"\d").all():
        return False
    return any(table.groupby(roles[role])[name].nunique().max() == 1 for role in ("track_id", "t"))
