"""A runtime's messages and logs, cut down to what a reader needs."""

import re

from onnx_matrix.reports.text import clean, shorten

MAX_MESSAGE = 4000
_PREAMBLE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : (FAIL : |RUNTIME_EXCEPTION : )?|Load model from the model failed:"
    r"|\d{4}-\d\d-\d\d [\d:.]+ \[\w:onnxruntime:[^\]]*\]"
    r"|ONNX Runtime only \*guarantees\* [\w ]+\.|The operator schemas and or other functionality [\w ]+\."
)
_FAILED_NODE = re.compile(
    r"Non-zero status code returned while running (\S+) node\. Name:'(.*?)' Status Message:"
)
_SOURCE = re.compile(r"(?:\b[A-Z]:)?[/\\][\w./\\+-]{1,300}\.(?:cc|cpp|cu|cuh|h|hpp):\d+\b:? ?")
# A return type of a few words, then a name up to its parenthesis.
_FUNCTION = re.compile(r"(?:[\w:*&]+(?:<[^()]*>[\w:*&]*)? ){0,4}[\w:~]+(?:<[^()]*>[\w:~]*)?\(")
_QUALIFIERS = re.compile(r"^( const\b| noexcept\b)*( \[with .*?\](?= |$))?")


def brief(detail: str) -> str:
    """Cut a message down for a list or a table. The result's own page, and JUnit, have its exact words."""
    return shorten(plain_message(shorten(detail, MAX_MESSAGE)), 500)


def tail(log: str, length: int) -> str:
    """Return the end of a log, which is where a runtime says why it stopped."""
    return log if len(log) <= length else f"...{log[-length:]}"


def plain_message(text: str) -> str:
    """Strip the C++ paths, signatures and log prefixes that bury the cause in a runtime's message."""
    text = _PREAMBLE.sub("", clean(text))
    text = _FAILED_NODE.sub(_name_node, text)
    while source := _SOURCE.search(text):
        text = f"{text[: source.start()]} {_after_signature(text[source.end() :])}"
    return " ".join(text.split())


def _name_node(match: re.Match[str]) -> str:
    operator, name = match.groups()
    return f"{operator} node {name!r}: " if name else f"{operator} node: "


def _after_signature(text: str) -> str:
    """Drop the C++ signature that the text starts with, if it does."""
    name = _FUNCTION.match(text)
    if not name or "::" not in name[0]:
        return re.sub(r"^\w+(::[\w~]+)+ ", "", text)  # Microsoft's compiler gives only the name
    depth = 1
    for place in range(name.end(), len(text)):
        depth += {"(": 1, ")": -1}.get(text[place], 0)
        if not depth and text[place] == " ":
            return _QUALIFIERS.sub("", text[place:])
    return text
