"""Write many files into a folder, all or none, and never at the cost of one of the user's.

One of the files is a JSON record, which holds the SHA-256 of each file that was written. Only such
a file, unchanged since, is deleted, or replaced without `overwrite`. New files are made in a hidden
folder, and old ones are moved there, so that a failure can be undone. One process writes at a time.
"""

import filecmp
import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...work import tell_progress
from .writing import ExistsError, write_text, writing

LOCK, STAGE = ".infoflow-lock", ".infoflow-stage"
NEW, OLD, JOURNAL = "new", "old", "moving.json"  # in the stage
HASHES = "sha256"
WAIT_SECONDS = 0.2  # between chances to cancel


class Folder:
    """An output folder, as its `record` file describes it at this moment.

    `content` is the record, which is empty if it is missing or damaged.
    """

    def __init__(self, path: Path, record: str) -> None:
        self.path, self.record = path, record
        self.content = _read_json(path / record)
        hashes = self.content.get(HASHES)
        self._hashes: dict[str, str] = hashes if isinstance(hashes, dict) else {}

    @property
    def stage(self) -> Path:
        """Where the new files are written, inside `updating`."""
        return self.path / STAGE / NEW

    def is_ours(self, name: str) -> bool:
        """Whether a file is as the record says that it was written."""
        if name == self.record:
            return self._hashes.get(name) == _record_digest(self.content, name)
        return name in self._hashes and self._hashes[name] == _digest(self.path / name)

    def check(self, names: Iterable[str], *, renew: bool) -> None:
        """Refuse to replace any of these files, except, if they are to be renewed, our own."""
        for name in names:
            if not os.path.lexists(self.path / name):
                continue
            if self.is_ours(name):
                if renew:
                    continue
                why = "from other data or settings"
            elif name in self._hashes:
                why = "which has been changed since it was written"
            elif not self._hashes and self.content.keys() & {"files", "inputs"}:
                why = "and its record, from version 0.1.0, cannot show that you have not changed it"
            else:
                why = f"which no {self.record} there has a record of writing"
            raise ExistsError(
                f"{self.path} already holds {name}, {why}. Move it, choose another folder, or "
                "overwrite it (--overwrite on the command line)."
            )

    def staged(self) -> list[str]:
        return _files_in(self.stage)

    def commit(
        self, content: dict[str, Any], *, renew: bool, overwrite: bool, keep: Collection[str] = ()
    ) -> None:
        """Move the staged files and their record into place, and delete our obsolete ones.

        With `renew` they replace our own files, and with `overwrite` any. Files to `keep` are
        still right. Like identical ones, they stay, and stay whose they were.
        """
        staged = self.staged()
        kept = {*keep, *filter(self._is_identical, staged)}
        hashes = {name: _digest(self.stage / name) for name in staged if name not in kept}
        moved = list(hashes)
        hashes |= {name: self._hashes[name] for name in kept if name in self._hashes}
        content = content | {HASHES: dict(sorted(hashes.items()))}
        content[HASHES][self.record] = _record_digest(content, self.record)
        write_text(json.dumps(content, indent=2), self.stage / self.record)
        if not self._is_identical(self.record):
            moved.append(self.record)
        if folders := [name for name in moved if (self.path / name).is_dir()]:
            raise ExistsError(f"{self.path / folders[0]} is a folder. Move it, or choose another.")
        if not overwrite:
            self.check(moved, renew=renew)
        unwritten = self._hashes.keys() - {*staged, *kept, self.record}
        self._move(moved, [name for name in unwritten if _is_inside(name) and self.is_ours(name)])
        self.content, self._hashes = content, content[HASHES]

    def add(self, listing: str, *, overwrite: bool) -> None:
        """Move the staged files in beside our others, and add them to the record's `listing`."""
        content = {key: value for key, value in self.content.items() if key != HASHES}
        content[listing] = list(dict.fromkeys([*content.get(listing, []), *self.staged()]))
        others = self._hashes.keys() - {*self.staged(), self.record}
        self.commit(content, renew=True, overwrite=overwrite, keep=others)

    def _is_identical(self, name: str) -> bool:
        old = self.path / name
        return old.is_file() and filecmp.cmp(self.stage / name, old, shallow=False)

    def _move(self, moved: list[str], obsolete: list[str]) -> None:
        """Until its journal is deleted, `_roll_back` undoes this."""
        journal = self.path / STAGE / JOURNAL
        write_text(json.dumps({name: _digest(self.stage / name) for name in moved}), journal)
        for name in (*obsolete, *moved):
            try:
                if os.path.lexists(self.path / name):
                    _rename(self.path / name, self.path / STAGE / OLD / name)
                if name in moved:
                    _rename(self.stage / name, self.path / name)
            except OSError as error:
                raise InputError(
                    f"{self.path / name} cannot be replaced: {error.strerror}. If another program "
                    "has it open, close it there."
                ) from error
        journal.unlink()


@contextmanager
def updating(path: Path, record: str) -> Iterator[Folder]:
    """The folder, for this process alone. It stays as it was unless `Folder.commit` succeeds."""
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)
        with _locked(path):
            _roll_back(path)  # a run that was killed
            folder = Folder(path, record)
            try:
                folder.stage.mkdir(parents=True, exist_ok=True)
                yield folder
            except InputError as error:  # name the file as the user will know it
                raise type(error)(str(error).replace(str(folder.stage), str(path))) from error
            finally:
                _roll_back(path)


def settled(path: Path, record: str) -> Folder:
    """The folder, once a run that is writing there has finished, or a killed one is undone."""
    if os.path.lexists(path / STAGE):
        with updating(path, record) as folder:
            return folder
    return Folder(path, record)


def check_writable(path: Path) -> None:
    """Say so before a long analysis, and without leaving an empty folder behind."""
    nearest = next(one for one in (path, *path.absolute().parents) if os.path.lexists(one))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{nearest} is not a folder that you can write in. Choose another one.")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout  # slow to import, and only writers need it

    lock = FileLock(path / LOCK, timeout=WAIT_SECONDS)
    while not lock.is_locked:
        try:
            lock.acquire()
        except Timeout:
            tell_progress("Waiting for another run in this folder", 0, 1)
    try:
        yield
    finally:
        with suppress(OSError):  # on Windows, releasing it deletes it
            (path / LOCK).unlink()
        lock.release()


def _roll_back(path: Path) -> None:
    """Undo the moves of an unfinished commit, and remove the stage."""
    stage = path / STAGE
    if (stage / JOURNAL).exists():
        for name, digest in _read_json(stage / JOURNAL).items():
            if not (stage / NEW / name).exists() and _digest(path / name) == digest:
                _rename(path / name, stage / NEW / name)
        for name in _files_in(stage / OLD):
            if not os.path.lexists(path / name):
                _rename(stage / OLD / name, path / name)
        (stage / JOURNAL).unlink()
    shutil.rmtree(stage, ignore_errors=True)


def _rename(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _files_in(path: Path) -> list[str]:
    files = (file for file in path.rglob("*") if not file.is_dir())
    return sorted(file.relative_to(path).as_posix() for file in files)


def _is_inside(name: str) -> bool:
    """A record may come from anywhere, and has no say outside its folder."""
    return not Path(name).anchor and ".." not in Path(name).parts


def _read_json(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def _digest(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _record_digest(content: dict[str, Any], record: str) -> str:
    """Of all that a record says, apart from this digest itself."""
    hashes = content.get(HASHES)
    others = {k: v for k, v in hashes.items() if k != record} if isinstance(hashes, dict) else {}
    return hashlib.sha256(json.dumps(content | {HASHES: others}).encode()).hexdigest()
