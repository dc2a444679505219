"""The suspects that wait to be confirmed, grouped by kind, and the choice of the next."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, get_args

from onnx_matrix.generator import Sample
from onnx_matrix.hunts.declared_limits import reads_like_a_refusal
from onnx_matrix.hunts.faults import Fault
from onnx_matrix.hunts.records import SetAside

Place = Literal["optimised", "node", "graph", "unsteady", "alike"]
"""Where the failure seems to lie, the most promising first.

That is in optimisation, in one node, in neither, in what the process ran before, or in a guilty optimizer.
"""
Account = Fault | SetAside
"""What a suspect is put down to."""

# A kind that has an account is tried again each time that it has grown this many times.
_GROWTH = 3
_MAX_KEPT_FOR_ANOTHER_TRY = 32


@dataclass(frozen=True, eq=False)
class Lead:
    """A suspect once it is sorted."""

    number: int
    sample: Sample
    """The generated model, or the one node of it that fails alone."""
    ops: tuple[str, ...]
    status: str
    place: Place
    likeness: str
    """What it shares with the other leads of its kind."""
    detail: str = ""

    @property
    def seems_refused(self) -> bool:
        """Whether it will likely give no finding, as it raises unoptimised too in the words of a limit."""
        is_unoptimised = self.place in ("node", "graph")
        return is_unoptimised and self.status == "error" and reads_like_a_refusal(self.detail)


@dataclass
class _Kind:
    first: Lead
    waiting: list[Lead] = field(default_factory=list)
    seen: int = 0
    tries: int = 0
    """How often it was confirmed and gave nothing new."""
    account: Account | None = None
    """What a try has shown of the whole kind."""

    @property
    def is_due(self) -> bool:
        if self.account is None:
            return bool(self.waiting)
        return bool(self.waiting) and self.seen >= _GROWTH**self.tries

    @property
    def is_novel(self) -> bool:
        return not self.tries and self.first.place != "alike"

    def rank(self) -> tuple[bool, bool, int, int, int]:
        """Return a key that is lowest for the kind to take first. A hang costs the most by far."""
        place = get_args(Place).index(self.first.place)
        can_wait = self.first.status == "timeout" or self.first.seems_refused
        return not self.is_novel, can_wait, self.tries, place, -self.seen

    def account_of_the_untried(self) -> Account:
        return self.account or SetAside("unconfirmed", self.first.ops, self.first.detail or self.first.status)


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
            if not kind.is_novel and len(kind.waiting) > _MAX_KEPT_FOR_ANOTHER_TRY:
                kind.waiting.pop(0)
                self.count(kind.account_of_the_untried())

    def next_lead(self, may_try_again: bool) -> Lead | None:
        """Return the smallest lead of the most promising kind. It waits on until it is settled."""
        due = [kind for kind in self._kinds.values() if kind.is_due and (kind.is_novel or may_try_again)]
        if not due:
            return None
        return min(min(due, key=_Kind.rank).waiting, key=lambda lead: len(lead.ops))

    def is_novel(self, lead: Lead) -> bool:
        return self._kind_of(lead).is_novel

    def settle(self, lead: Lead, account: Account, is_new: bool) -> None:
        """Take note of what a lead came to. `is_new` says that it is a fault not seen before."""
        kind = self._kind_of(lead)
        kind.waiting.remove(lead)
        self.count(account)
        if not is_new:
            kind.tries += 1
            kind.account = _account_of_its_kind(lead, account)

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
                counts[kind.account_of_the_untried()] += len(kind.waiting)
        return counts

    def _kind_of(self, lead: Lead) -> _Kind:
        key = lead.place, lead.status, lead.likeness
        return self._kinds.setdefault(key, _Kind(lead))


def _account_of_its_kind(lead: Lead, account: Account) -> Account | None:
    """Return how the other leads of a kind may be counted, if at all. That one passes clears no other."""
    if isinstance(account, SetAside):
        is_refusal = account.ruling == "limit" and lead.status == "error"
        return account if is_refusal or account.ruling == "inconclusive" else None
    if lead.place == "alike":
        return SetAside("alike", lead.ops, f"Switching off the guilty optimizers cures this {lead.status}.")
    return account if lead.place == "node" else None
