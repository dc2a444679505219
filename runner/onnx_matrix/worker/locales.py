"""A stand-in for a locale that StringNormalizer asks ONNX Runtime for, and that the system lacks.

The operator takes nothing from its locale but the upper and lower case of each letter, and in glibc those
are the same in C.UTF-8 as in most languages. The host imports this module too.
"""

from __future__ import annotations

import os
import re
from typing import Callable, TypeVar

from .adapter import Job, Unavailable

T = TypeVar("T")

# What ONNX Runtime asks for, outside Windows, where the node names no locale.
DEFAULT = "en_US.UTF-8"
# The key of a stand-in among the facts of what ran. Its value is the missing names, joined by `+`.
FACT = "missing_locale"
# Where distributions keep C.UTF-8.
STAND_IN_FOLDERS = ("/usr/lib/locale/C.utf8", "/usr/lib/locale/C.UTF-8")

_COMPLAINT = re.compile(r"Failed to construct locale with name:([^:]*):")
_NAME = re.compile(r"[a-z]{2,3}_[A-Z]{2}(\.(UTF|utf)-?8)?")
# These pair I with a dotless i.
_OWN_CASE_RULES = ("az", "crh", "ku", "tr")

# Each job has a process of its own, so this is the job's.
_stood_in_for: list[str] = []


def has_usual_case_rules(name: str) -> bool:
    """Whether the language that the name starts with changes letter case as C.UTF-8 does."""
    return re.split("[-_.]", name)[0] not in _OWN_CASE_RULES


def can_stand_in_for(name: str) -> bool:
    """Whether this is a name that glibc would take C.UTF-8 for, with no change in the result."""
    return bool(_NAME.fullmatch(name)) and has_usual_case_rules(name)


def with_stand_ins(job: Job, action: Callable[[], T]) -> T:
    """Do the action, and again with a stand-in each time that it fails for lack of a locale."""
    while True:
        try:
            return action()
        except Exception as error:
            complaint = _COMPLAINT.search(str(error))
            if complaint is None:
                raise
        _stand_in(complaint[1], os.path.join(job["files"], "locales"))


def facts() -> dict[str, str]:
    """Return what to record about the stand-ins of this job."""
    return {FACT: "+".join(_stood_in_for)} if _stood_in_for else {}


def _stand_in(name: str, folder: str) -> None:
    """Make the C library find C.UTF-8 under this name. Raises `Unavailable` where that cannot serve."""
    if not can_stand_in_for(name):
        raise _lacking(name, "no other is known to change letter case in the same way")
    source = next(filter(os.path.isdir, STAND_IN_FOLDERS), None)
    if source is None or name in _stood_in_for:
        raise _lacking(name, "it has no C.UTF-8 that can stand in")
    os.makedirs(folder, exist_ok=True)
    os.symlink(source, os.path.join(folder, name))
    searched = [os.environ.get("LOCPATH", ""), folder]
    os.environ["LOCPATH"] = os.pathsep.join(filter(None, searched))
    _stood_in_for.append(name)


def _lacking(name: str, obstacle: str) -> Unavailable:
    return Unavailable(
        "no-locale",
        f"The model's StringNormalizer needs the locale {name}. The cell's system lacks it, and {obstacle}. "
        "Install the locale there, or set the node's `locale` attribute to one that it has.",
    )
