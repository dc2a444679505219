"""The words in which runtimes say that they lack a form of an operator."""

from __future__ import annotations

import re

_LACKS = (
    r"\bun(supported|implemented)\b|\bnot (yet |currently )?(be )?(support(ed)?|implemented)\b"
    r"|\b(\w+n't|cannot) support|\bsupport(s|ed|ing)? only\b|\bonly (currently )?support"
    r"|\bonly\b((?!\. )[^\n])*\bsupported\b|\bsupports? [\w -]+ only\b|\bsupported (values|types)( are|:)"
    r"|beyond what this kernel supports"
)
# Python's own complaint is a fault in an importer, and CUDA's is one of the driver or the build.
_NO_REFUSAL = r"unsupported operand|not supported between instances|CUDA (failure|error)"
# The model's own names and the paths of source files, which may hold any word.
_NAMES = r"Name:'.*?' Status Message|'[^'\s]*'|\"[^\"\s]*\"|\bNode \(.*?\) Op\b|/[\w./+-]*/[\w.+-]*"


def says_it_lacks(message: str) -> bool:
    """Whether a runtime's message says that it does not support what it was given."""
    words = re.sub(_NAMES, " ", message)
    return bool(re.search(_LACKS, words, re.IGNORECASE)) and not re.search(_NO_REFUSAL, words)
