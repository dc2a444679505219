"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

from onnx_matrix.cases.files.casts import finite_float
from onnx_matrix.record import Record

MISSING = frozenset({"", "#n/a", "<na>", "n/a", "na", "nan", "none", "null"})
"""How a missing value is written, in lower case."""
WORDS = {
    "true": 1,
    "false": 0,
    **{word: float(word) for word in ("inf", "+inf", "-inf", "infinity", "+infinity", "-infinity")},
}
_MINUS = "\u2212"
_ALWAYS_GROUPING = " '\u00a0\u202f\u2019"
_MAX_LENGTH = 400
_PLAIN = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]*)?(?:[eE][-+]?[0-9]{1,2})?")


class Notation(Record):
    name: str
    pattern: re.Pattern[str]
    to_plain: dict[int, str | None]

    def fits(self, text: str) -> bool:
        return len(text) <= _MAX_LENGTH and self.pattern.fullmatch(text) is not None

    def parse(self, text: str) -> int | float:
        """Return the number that a fitting text stands for. Raises ValueError if no float holds it."""
        plain = text.translate(self.to_plain)
        return int(plain) if plain.lstrip("+-").isdigit() else finite_float(plain)


def _notation(name: str, decimal_mark: str, grouping_mark: str) -> Notation:
    grouping = grouping_mark + _ALWAYS_GROUPING
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+"
    digits = rf"(?:{whole})(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+"
    pattern = re.compile(rf"[-+{_MINUS}]?(?:{digits})(?:[eE][-+]?\d+)?")
    to_plain = str.maketrans({**dict.fromkeys(grouping), decimal_mark: ".", _MINUS: "-"})
    return Notation(name, pattern, to_plain)


POINT = _notation("a decimal point", ".", ",")
COMMA = _notation("a decimal comma", ",", ".")


def are_plain(texts: Iterable[str]) -> bool:
    """Whether each text is a finite number just as Python writes one."""
    return all(map(_PLAIN.fullmatch, texts))


def is_number(entry: object) -> bool:
    """Whether an entry is a number or a truth value, in either notation."""
    if not isinstance(entry, str):
        return isinstance(entry, int | float)
    text = entry.strip()
    return POINT.fits(text) or COMMA.fits(text) or text.lower() in WORDS


def is_missing(entry: object) -> bool:
    if isinstance(entry, str):
        return entry.strip().lower() in MISSING
    return entry is None or entry != entry
