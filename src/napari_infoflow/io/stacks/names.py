"""What the names of a folder's images say: each file's scene, time, plane and channel.

Names are cut into parts: times, numbers and words. A part that varies gets its role from a
microscope's convention, from the word before it, or from the user, and is otherwise asked about.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
from natsort import natsort_key

from ...core.errors import InputError
from ...core.units import seconds
from ..timing import are_even

ROLES = {"t": "time", "p": "position", "z": "plane", "c": "channel", "i": "ignore"}
WELL, CLOCK = "well", "clock"  # a position that is a replicate of its own; a time in seconds
# A group is named for its role, with a 2 if it is the second. A name may have any role.
CONVENTIONS = (
    # Micro-Manager 1 and 2
    r"img_(?P<t>\d{9})_(?P<c>.*)_(?P<z>\d{3})",
    r"img_channel(?P<c>\d+)_position(?P<p>\d+)_time(?P<t>\d+)_z(?P<z>\d+)",
    # Operetta and Opera Phenix
    r"(?P<well>r\d+c\d+)f(?P<p>\d+)p(?P<z>\d+)-ch(?P<c>\d+)(sk|t)(?P<t>\d+)(fk\d+fl\d+)?",
    # Incucyte
    r"((?P<name>.*)_)?(?P<well>[a-p]\d\d?)_(?P<p>\d+)_(?P<clock>(\d+y\d+m)?\d+d_?\d+h\d+m)",
    # MetaMorph
    r"(?P<name>.+?)_w(?P<c>\d)(?P<name2>[a-z].*?)(_s(?P<p>\d+))?_t(?P<t>\d+)",
    # Yokogawa CellVoyager
    r".*_(?P<well>[a-p]\d\d)_t(?P<t>\d{4})f(?P<p>\d{3})l\d\d(?P<c>a\d\d)z(?P<z>\d+)(?P<c2>c\d\d)",
)
# The word before a number, and what the number then counts.
WORDS = {
    "t|tp|time|timepoint|frame|sk": "t",
    "c|ch|chan|channel|w": "c",
    "z|plane": "z",
    "s|xy|pos|position|series|scene|site|stage|field|fov|tile": "p",
    "well|dish": WELL,
}
LOOSE_WORDS = {"p": "p", "slice": "z"}  # they count frames where nothing else varies
DYES = (
    r"[em]?[gryc]fp|bfp|dapi|hoechst|fitc|tritc|m?cherry|(td)?tomato|venus|fret|cy[2357]|"
    r"phase( contrast)?|dic|bf|brightfield|trans|red|green|blue"
)
DATE = (
    r"(?:19|20)\d\d[-_y]?\d\d[-_m]?\d\d[-_ td]{0,2}"
    r"\d\d[-_.:h]?\d\d(?:m?[-_.:]?\d\d(?:\.\d+)?s?|m)"
)
SPAN = (
    r"(?:\d+d_?)?\d+h_?\d+m(?:in)?(?:_?\d+s)?|\d+d_?\d+h|\d+m(?:in)?\d+s|"
    r"(?:(?<![^_ ])-)?\d+(?:[.,]\d+)? ?(?:ms|msec|s|secs?|seconds|mins?|minutes|h|hrs?|hours|days?)"
)
JOINTS = "_ .-="
EXAMPLES = 3


class UnknownNamesError(InputError):
    """It is not known what the parts of a folder's file names count. ``names`` settles it.

    Attributes
    ----------
    cause : str
        The message's first sentences, without the setting.
    parts : list of (str, str or None)
        For each part that varies, some of its values, and its likely letter.
    """

    def __init__(
        self, message: str, cause: str = "", parts: Sequence[tuple[str, str | None]] = ()
    ) -> None:
        super().__init__(message)
        self.cause, self.parts = cause, list(parts)


@dataclass(frozen=True)
class Part:
    """One place in the names, with its text in each of them."""

    texts: list[str]
    kind: str  # "clock", "number" or "word"
    role: str | None = None
    word: str = ""  # before a number, with what separates them
    values: list[Any] = field(init=False)

    def __post_init__(self) -> None:
        read: Any = {CLOCK: _seconds, "number": float, "word": natsort_key}[self.kind]
        known = {text: read(text) for text in set(self.texts)}
        object.__setattr__(self, "values", [known[text] for text in self.texts])

    @property
    def count(self) -> int:
        return len(set(self.values))

    def __str__(self) -> str:
        texts = [
            text for _, text in sorted(dict(zip(self.values, self.texts, strict=True)).items())
        ]
        shown = [self.word.lstrip(JOINTS) + text for text in texts[:EXAMPLES]]
        return ", ".join(shown) + "…" * (len(texts) > EXAMPLES)


def varying_parts(stems: Sequence[str], names: str | None = None) -> list[Part]:
    """The parts in which `stems` differ, each with its role. `names` has a letter for each."""
    stems = [stem.lower().removesuffix(".ome") for stem in stems]
    parts = _by_convention(stems) or _by_words(stems)
    parts = [part for part in parts if part.count > 1]
    if not names:
        return _settled(parts)
    if len(names) != len(parts):
        raise _question(f"{len(parts)} parts of the file names vary, not {len(names)}.", parts)
    return [
        part if _letter(part) == letter else replace(part, role=letter)
        for part, letter in zip(parts, names.lower(), strict=True)
    ]


def keys_of(parts: Sequence[Part], *roles: str | None) -> list[tuple[Any, ...]]:
    """For each file, its values in the parts of these roles. They sort as the axis runs."""
    chosen = [part.values for role in roles for part in parts if part.role == role]
    return list(zip(*chosen, strict=True)) if chosen else [()] * len(parts[0].values)


def skeleton(stem: str) -> str:
    """The same for the names of one series."""
    return re.sub(rf"{SPAN}|\d+(\.\d+)?", "#", stem.lower())


def _by_convention(stems: list[str]) -> list[Part] | None:
    for convention in CONVENTIONS:
        found = [match for stem in stems if (match := re.fullmatch(convention, stem))]
        if len(found) == len(stems):
            return [
                _part([match[group] or "" for match in found], group.rstrip("2"))
                for group in found[0].groupdict()
            ]
    return None


def _part(texts: list[str], role: str) -> Part:
    kind = CLOCK if role == CLOCK else "number" if all(map(str.isdecimal, texts)) else "word"
    if role != "name":
        return Part(texts, kind, role)
    plate = all(re.fullmatch(r"vid\d+", text) for text in texts)  # Incucyte's vessel
    return Part(texts, kind, WELL if plate else "c" if _are_dyes(texts) else None)


def _are_dyes(texts: list[str]) -> bool:
    return all(re.fullmatch(DYES, text) for text in set(texts))


def _by_words(stems: list[str]) -> list[Part]:
    # 20240105_000001 is a date and a counter.
    dates = [re.search(rf"(?<!\d){DATE}(?!\d)", stem) for stem in stems]
    dated = all(date and np.isfinite(_seconds(date[0])) for date in dates)
    dated = dated and not all(re.search(r"\d{8}_?00", stem) for stem in stems)
    clock = f"{DATE}|{SPAN}" if dated else SPAN
    # 0.25 is one number among 0.5 and 0.75, but 1.003 is two among 1.004 and 2.001.
    parts = _cut(stems, clock, r"\d+(?:\.\d+)?")
    decimal = [p for p in parts or [] if "." in "".join(p.texts)]
    if parts is None or not all(map(_is_decimal, decimal)):
        parts = _cut(stems, clock.replace("[.,]", ","), r"\d+") or parts
    if parts is None:
        other = next((stem for stem in stems if skeleton(stem) != skeleton(stems[0])), stems[-1])
        raise InputError(
            f"The folder mixes images that are named in different ways, such as {stems[0]} and "
            f"{other}. Give each movie its own folder."
        )
    varying = [index for index, part in enumerate(parts) if part.count > 1]
    found = {at: replace(parts[at], role=_role(parts, at, len(varying) == 1)) for at in varying}
    for at, part in found.items():
        if part.role == WELL and part.kind == "word" and at + 1 not in found:  # one column of wells
            found[at] = replace(part, texts=[row + parts[at + 1].texts[0] for row in part.texts])
    return list(found.values())


def _cut(stems: list[str], clock: str, number: str) -> list[Part] | None:
    """The parts of names that are all built alike, or else None."""
    pattern = re.compile(
        rf"(?P<clock>(?:{clock})(?![a-z0-9]))|(?P<number>{number})|(?P<word>cy[2357]|[^\W\d_]+)"
    )
    rows = [list(pattern.finditer(stem)) for stem in stems]
    if len({tuple(token.lastgroup for token in row) for row in rows}) > 1:
        return None
    parts: list[Part] = []
    for at, tokens in enumerate(zip(*rows, strict=True)):
        worded = at and parts[-1].kind == "word"
        word = stems[0][rows[0][at - 1].start() : tokens[0].start()] if worded else ""
        if word and parts[-1].count > 1:  # only what separates them
            word = word.removeprefix(parts[-1].texts[0])
        kind = str(tokens[0].lastgroup)
        parts.append(Part([token[0] for token in tokens], kind, word=word * (kind != "word")))
    return parts


def _is_decimal(part: Part) -> bool:
    """Whether the point in a part's texts is no separator, as it is in pos1.5min or 2.003."""
    steps, texts = np.diff(sorted(set(part.values))), set(part.texts)
    if part.count == len(texts) and (not len(steps) or are_even(steps).all()):
        return True
    # Times may be uneven, but then not every whole number comes with every fraction.
    wholes, fractions = ({text.partition(".")[at] for text in texts} for at in (0, 2))
    counts = (
        len(wholes) > 1 or re.match(r"0\d", part.texts[0]) or _role_of(part.word) not in (None, "t")
    )
    return part.kind == CLOCK and not (counts and len(wholes) * len(fractions) == len(texts))


def _role_of(word: str) -> str | None:
    word = word.rstrip(JOINTS)
    return next((role for words, role in WORDS.items() if re.fullmatch(words, word)), None)


def _role(parts: list[Part], at: int, alone: bool) -> str | None:
    part = parts[at]
    if part.kind == CLOCK:
        return CLOCK
    if _is_well(parts[at : at + 2]) or (at and _is_well(parts[at - 1 : at + 1])):
        return WELL
    if part.kind == "word":
        return "c" if _are_dyes(part.texts) else None
    word, role = part.word.rstrip(JOINTS), _role_of(part.word)
    if role == "c" and word == "c" and min(part.values) > 1:
        role = None  # wells C02 and C03
    if alone:
        return role if role and (len(word) > 1 or part.word[-1] not in "_ .") else "t"
    return role or LOOSE_WORDS.get(word)


def _is_well(pair: list[Part]) -> bool:
    """A row letter that varies, and then a column: A01, B01."""
    if [part.kind for part in pair] != ["word", "number"] or pair[0].count == 1 or pair[1].word:
        return False
    wells = map("".join, zip(pair[0].texts, pair[1].texts, strict=True))
    return all(re.fullmatch(r"[a-p]\d\d?", well) for well in wells) and (
        pair[1].count < 3 or not _tell_apart(pair)
    )


def _settled(parts: list[Part]) -> list[Part]:
    """`parts` with a role for each, or else the question."""
    if len(parts) < 2 and all(part.role for part in parts):
        return parts
    counted = any(part.role == "t" for part in parts)
    known = [part for part in parts if part.role and not (counted and part.role == CLOCK)]
    # A part says nothing new if it goes with a known one, or merely numbers the files.
    rest = [
        part
        for part in parts
        if part not in known
        and not any(_go_together(part, other) for other in known)
        and not (_tell_apart(known) and (part.role == CLOCK or _tell_apart([part])))
    ]
    timed = [part for part in known if part.role in ("t", CLOCK)]
    if not timed and rest and all(_go_together(rest[0], part) for part in rest):
        # A bare number is the frame only where all else is accounted for.
        bare = [p for p in rest if p.kind == "number" and not (known and p.word[-1:].isalpha())]
        if bare and (len(rest) == 1 or all(_rise_together(bare[0], part) for part in rest)):
            timed, rest = bare[:1], []
    loose = (
        any(p.word.rstrip(JOINTS) == "p" for p in known) and [p.role for p in known].count("p") > 1
    )
    if rest or not timed or loose or not all(_go_together(timed[0], part) for part in timed):
        raise _question(_pairs(parts) or "It is not clear what the file names count.", parts)
    return [replace(p, role=p.role or ("t" if p is timed[0] else "i")) for p in parts]


def _go_together(one: Part, other: Part) -> bool:
    return one.count == other.count == len(set(zip(one.values, other.values, strict=True)))


def _rise_together(one: Part, other: Part) -> bool:
    ordered = [value for _, value in sorted(zip(one.values, other.values, strict=True))]
    return ordered == sorted(ordered)


def _tell_apart(parts: list[Part]) -> bool:
    return bool(parts) and len({*zip(*(p.values for p in parts), strict=True)}) == len(
        parts[0].texts
    )


def _pairs(parts: list[Part]) -> str | None:
    """PIV cameras number pairs of images, and end the two names of each in a and b, or 1 and 2."""
    ends = Counter(text.lstrip("0") for text in parts[-1].texts)
    unknown = len(parts) == 2 and not parts[-1].role and parts[0].kind == "number"
    if unknown and set(ends) in ({"a", "b"}, {"1", "2"}, {"", "1"}):
        return (
            f"These look like {parts[0].count} pairs of images, which is no time-lapse. Measure "
            "them in PIVlab or OpenPIV, and open the vectors. Or do the names count something else?"
        )
    return None


def _letter(part: Part) -> str | None:
    return {WELL: "p", CLOCK: "t"}.get(part.role or "", part.role)


def _question(cause: str, parts: list[Part]) -> UnknownNamesError:
    listed = " and ".join(f"({part})" for part in parts)
    letters = ", ".join(f"{letter} ({meaning})" for letter, meaning in ROLES.items())
    return UnknownNamesError(
        f"{cause} They vary in {listed}. Set Name parts (names) to a letter for each: {letters}.",
        cause,
        [(str(part), _letter(part)) for part in parts],
    )


def _seconds(text: str) -> float:
    """A date and time, or a span such as 0.25s or 01d02h30m. NaN for an impossible date."""
    if not re.fullmatch(DATE, text):
        amounts = re.findall(r"(-?[\d.,]+) ?([a-z]+)", text)
        return sum(
            float(amount.replace(",", ".")) * (seconds("min" if unit == "m" else unit) or 0)
            for amount, unit in amounts
        )
    figures = re.sub(r"\D", "", text).ljust(15, "0")[:20]
    try:
        moment = datetime.strptime(f"{figures[:14]}.{figures[14:]}", "%Y%m%d%H%M%S.%f")
    except ValueError:
        return np.nan
    return (moment - datetime(2000, 1, 1)).total_seconds()
