"""Tokenizer and MurmurHash3 of com.microsoft, with which scikit-learn's text features are exported."""

from __future__ import annotations

import re
import struct
from typing import Any, Sequence

import numpy as np

# The expressions are RE2's, and take the longest match. Python's agree on a row of single characters and word
# boundaries in which at most one character repeats.
_ESCAPE = r"\\[dDsSwWtnrf!-/:-@\[-`{-~ ]"
_CHARACTER = rf"(?:{_ESCAPE}|\[\^?(?:{_ESCAPE}|[^\\\[\]])+\]|[^\\\[\](){{}}|*+?^$])"
_FIXED = rf"(?:\\b|{_CHARACTER})*"
_PLAIN_EXPRESSION = re.compile(rf"{_FIXED}(?:{_CHARACTER}(?:[*+?]|\{{\d+(?:,\d*)?\}}){_FIXED})?")
_START, _END = "\x02", "\x03"
_WORD = 0xFFFFFFFF


def tokenizer(
    x: Any, *, mark: int, mincharnum: int, pad_value: str, separators: Sequence[str] = (), tokenexp: str = ""
) -> Any:
    if x.ndim not in (1, 2) or mincharnum < 1 or bool(separators) == bool(tokenexp):
        raise ValueError("Tokenizer takes rank 1 or 2, a positive mincharnum, and separators or tokenexp.")
    if not x.size:
        return x
    rows = []
    for text in x.ravel().tolist():
        rows.append([token for token in _tokens(text, separators, tokenexp) if len(token) >= mincharnum])
    if mark:
        if not any(rows):
            raise NotImplementedError("marks and no token, where the shape is unspecified")
        rows = [[_START, *row, _END] for row in rows]
    width = max(map(len, rows))
    padded = [row + [pad_value] * (width - len(row)) for row in rows]
    return np.array(padded, object).reshape(*x.shape, width)


def _tokens(text: str, separators: Sequence[str], tokenexp: str) -> list[str]:
    if tokenexp == "." or list(separators) == [""]:
        return list(text)
    if tokenexp:
        return _compiled(tokenexp, text).findall(text)
    tokens = [text]
    for separator in separators:
        pattern = _compiled(separator, text)
        pieces = []
        for token in tokens:
            pieces += pattern.split(token)
        tokens = pieces
    return tokens


def _compiled(expression: str, text: str) -> re.Pattern[str]:
    """Return an RE2 expression as Python's, if the two are sure to match the same in this text."""
    if not _PLAIN_EXPRESSION.fullmatch(expression):
        raise NotImplementedError(f"the expression {expression!r}")
    if "\v" in text and "\\s" in expression.lower():
        raise NotImplementedError("a vertical tab, which is no space to RE2")
    pattern = re.compile(expression, re.ASCII)
    if any(not match.group() for match in pattern.finditer(text)):
        raise NotImplementedError(f"the expression {expression!r}, which matches an empty text")
    return pattern


def murmur_hash3(x: Any, *, seed: int = 0, positive: int = 1) -> Any:
    if x.dtype.kind in "OU":
        keys = [text.encode() for text in x.ravel().tolist()]
    elif x.dtype.kind in "iu":
        keys = [number.tobytes() for number in x.ravel()]
    else:
        raise NotImplementedError("floats, which the reference may hold in a wider type")
    hashes = np.array([_hash(key, int(seed) & _WORD) for key in keys], np.uint32).reshape(x.shape)
    return hashes if positive else hashes.view(np.int32)


def _hash(key: bytes, seed: int) -> int:
    """Return Austin Appleby's MurmurHash3_x86_32."""
    whole = len(key) - len(key) % 4
    state = seed
    for (block,) in struct.iter_unpack("<I", key[:whole]):
        state = (_rotated(state ^ _scrambled(block), 13) * 5 + 0xE6546B64) & _WORD
    state ^= _scrambled(int.from_bytes(key[whole:], "little"))
    state ^= len(key)
    state = (state ^ state >> 16) * 0x85EBCA6B & _WORD
    state = (state ^ state >> 13) * 0xC2B2AE35 & _WORD
    return state ^ state >> 16


def _scrambled(block: int) -> int:
    return _rotated(block * 0xCC9E2D51 & _WORD, 15) * 0x1B873593 & _WORD


def _rotated(word: int, bits: int) -> int:
    return (word << bits | word >> (32 - bits)) & _WORD


OPERATORS = {"MurmurHash3": murmur_hash3, "Tokenizer": tokenizer}
