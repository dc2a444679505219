"""Escapes for names, messages and logs, which come from models and must stay plain text when shown."""

import re

from onnx_matrix.storage import without_passwords

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# What steers a terminal, what XML forbids, what is not UTF-8, and what reorders or breaks the text around it.
UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u206f\ud800-\udfff\ufffe\uffff]"
)


def spelt_out(text: str) -> str:
    """Write each control character but tab and newline as its escape sequence."""
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def legible(text: str) -> str:
    """Spell out control characters, and drop a log's colours and any login in an address."""
    plain = without_passwords(COLOUR.sub("", text))
    return spelt_out(plain.replace("\r\n", "\n"))
