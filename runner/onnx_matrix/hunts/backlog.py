"""The suspects that wait to be confirmed, grouped by kind, and the choice of the next."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from onnx_matrix.hunts.faults import Fault
from onnx_matrix.hunts.records import SetAside

if TYPE_CHECKING:
    from onnx_matrix.generator import Sample

Place = Literal["optimised", "node", "graph", "alike"]
"""Where the failure seems to lie: in optimisation, in one node, in neither, or in a guilty optimizer."""
Account = Fault | SetAside
"""What a suspect is put down to."""

_MOST_PROMISING_FIRST: tuple[Place, ...] = ("optimised", "node", "graph", "alike")
# A kind that gave nothing new is tried again each time that it has grown this many times.
_GROWTH = 3
_MAX_KEPT_FOR_ANOTHER_TRY = 4


@dataclass(frozen=True, eq=False)
class Lead:
    """A suspect once it is sorted."""

    number: int
    sample: "Sample"
    """The generated model, or the one node of it that fails alone."""
    ops: tuple[str, ...]
    status: str
    place: Place
    likeness: str
    """What it shares with the other leads of its kind."""
    detail: str = ""


@dataclass
class _Kind:
    place: Place
    status: str
    waiting: list[Lead] = field(default_factory=list)
    seen: int = 0
    tries: int = 0
    """How often it was confirmed and gave nothing new."""
    account: Account | None = None
    """What the last of those tries came to."""

    @property
    def is_due(self) -> bool:
        return bool(self.waiting) and self.seen >= _GROWTH**self.tries

    @property
    def is_novel(self) -> bool:
        return self.account is None and self.place != "alike"

    def rank(self) -> tuple[bool, bool, int, int, int]:
        """Return a key that is lowest for the kind to take first. A hang costs the most by far."""
        place = _MOST_PROMISING_FIRST.index(self.place)
        return not self.is_novel, self.status == "timeout", self.tries, place, -self.seen


class Backlog:
    """Every lead that is added is counted exactly once, under some account."""

    def __init__(self) -> None:
        self._kinds: dict[tuple[str, str, str], _Kind] = {}
        self._counts: Counter[Account] = Counter()

    def count(self, account: Account) -> None:
        self._counts[account] += 1

    def add(self, leads: Iterable[Lead]) -> None:
        for lead in leads:
            kind = self._kind_of(lead)
            kind.seen += 1
            kind.waiting.append(lead)
            if kind.account and len(kind.waiting) > _MAX_KEPT_FOR_ANOTHER_TRY:
                kind.waiting.pop(0)
                self.count(kind.account)

    def next_lead(self, may_try_again: bool) -> Lead | None:
        """Return the smallest lead of the most promising kind. It waits on until it is settled."""
        due = [kind for kind in self._kinds.values() if kind.is_due and (kind.is_novel or may_try_again)]
        if not due:
            return None
        return min(min(due, key=_Kind.rank).waiting, key=lambda lead: len(lead.ops))

    def settle(self, lead: Lead, account: Account, is_new: bool) -> None:
        """Take note of what a lead came to. Unless that is a new fault, its kind is taken to be the same."""
        kind = self._kind_of(lead)
        kind.waiting.remove(lead)
        self.count(account)
        if not is_new:
            kind.tries += 1
            kind.account = account

    def take(self, is_wanted: Callable[[Lead], bool]) -> list[Lead]:
        """Remove these leads, so that they can be sorted again."""
        taken = []
        for kind in self._kinds.values():
            wanted = list(filter(is_wanted, kind.waiting))
            kind.waiting = [lead for lead in kind.waiting if lead not in wanted]
            kind.seen -= len(wanted)
            taken += wanted
        return taken

    def counts(self) -> Counter[Account]:
        """Return how many suspects each account has, with those that still wait."""
        counts = self._counts.copy()
        for kind in self._kinds.values():
            if kind.waiting:
                counts[kind.account or _untried(kind.waiting[0])] += len(kind.waiting)
        return counts

    def _kind_of(self, lead: Lead) -> _Kind:
        key = lead.place, lead.status, lead.likeness
        return self._kinds.setdefault(key, _Kind(lead.place, lead.status))


def _untried(lead: Lead) -> SetAside:
    if lead.place == "alike":
        return SetAside("alike", lead.ops, f"Switching off the guilty optimizers cures this {lead.status}.")
    return SetAside("unconfirmed", lead.ops, f"It looked like a {lead.status}. {lead.detail}".strip())
