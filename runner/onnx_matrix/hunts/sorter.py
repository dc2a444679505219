"""Sorts suspects by cheap runs in batches, so that few of them need to be confirmed."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix import generator
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis import optimizers
from onnx_matrix.generator import Sample
from onnx_matrix.hunts.backlog import Backlog, Lead, Place
from onnx_matrix.hunts.declared_limits import states_a_limit
from onnx_matrix.hunts.faults import Fault, cause_in
from onnx_matrix.hunts.records import SetAside
from onnx_matrix.hunts.screening import Screened, Screener, Suspect


class Sorter:
    """Counts the repeats of faults, and puts every other suspect in the backlog."""

    def __init__(self, screener: Screener, cell: Cell, backlog: Backlog) -> None:
        self._screener = screener
        self._cell = cell
        self._unoptimised = next(iter(optimizers.lower_levels(cell)), cell)
        self._backlog = backlog
        # For each fault, the operators of every reduced case that has shown it.
        self._forms: dict[Fault, list[tuple[str, ...]]] = {}
        self._limits: dict[str, SetAside] = {}

    @property
    def faults(self) -> list[Fault]:
        return list(self._forms)

    def sort(self, suspects: Sequence[Suspect]) -> None:
        hangs = [suspect for suspect in suspects if suspect.result.state == "timeout"]
        others = [suspect for suspect in suspects if suspect.result.state != "timeout"]
        # Each further run of a hang would take the whole timeout.
        leads = [_lead(suspect, "graph") for suspect in hangs]
        self._file([*leads, *self._locate(others)], self.faults)

    def learn(self, fault: Fault, ops: tuple[str, ...]) -> None:
        """Take note that a reduced case of these operators has the fault, and sort again what waits."""
        self._forms.setdefault(fault, []).append(ops)

        def may_be_it(lead: Lead) -> bool:
            is_open = lead.place == "optimised" and bool(fault.optimizers)
            return lead.status == fault.status and (is_open or self._has_form_of(lead, fault))

        self._file(self._backlog.take(may_be_it), [fault])

    def _locate(self, suspects: Sequence[Suspect]) -> list[Lead]:
        """Tell the suspects that need optimisation from those that one node, or the graph, makes fail."""
        results = [suspect.result for suspect in suspects]
        if self._unoptimised != self._cell:
            results = self._screen(self._unoptimised, [suspect.sample for suspect in suspects])
        leads = []
        rest = []
        for suspect, result in zip(suspects, results, strict=True):
            if result.state == "same":
                leads.append(_lead(suspect, "optimised"))
            else:
                rest.append(suspect)
        for lead in self._narrow(rest):
            if lead.status == "error" and states_a_limit(lead.detail):
                limit = SetAside("limit", lead.ops, lead.detail)
                self._backlog.count(self._limits.setdefault(lead.likeness, limit))
            else:
                leads.append(lead)
        return leads

    def _narrow(self, suspects: Sequence[Suspect]) -> list[Lead]:
        """Return a lead for each suspect: its first node that fails alone, or else the whole of it."""
        nodes_of = [generator.single_nodes(suspect.sample) for suspect in suspects]
        results = iter(self._screen(self._unoptimised, [node for nodes in nodes_of for node in nodes]))
        leads = []
        for suspect, nodes in zip(suspects, nodes_of, strict=True):
            alone = [Suspect(suspect.number, node, next(results)) for node in nodes]
            failing = [each for each in alone if each.result.is_suspect]
            leads.append(_lead(failing[0], "node") if failing else _lead(suspect, "graph"))
        return leads

    def _file(self, leads: list[Lead], faults: Sequence[Fault]) -> None:
        """Count the leads that repeat one of these faults, and add the rest to the backlog."""
        for fault in faults:
            repeats = [lead for lead in leads if self._has_form_of(lead, fault)]
            if fault.optimizers and fault.status != "timeout":
                repeats = self._cured(repeats, fault.optimizers)
            for lead in repeats:
                self._backlog.count(fault)
                leads.remove(lead)
        self._backlog.add(self._mark_alike(leads))

    def _has_form_of(self, lead: Lead, fault: Fault) -> bool:
        """Whether the lead fails as the fault does, in the same place, and has the operators for it."""
        if lead.status != fault.status:
            return False
        forms = self._forms[fault]
        if lead.status != "timeout":
            if fault.is_optimised != (lead.place in ("optimised", "alike")):
                return False
            if not fault.optimizers and lead.place != "node":
                forms = [form for form in forms if len(form) > 1]  # each of its nodes is right alone
        return any(set(form) <= set(lead.ops) for form in forms)

    def _mark_alike(self, leads: list[Lead]) -> list[Lead]:
        """Mark the leads that a guilty optimizer takes part in. It may only make way for another one."""
        alike = []
        for status in dict.fromkeys(lead.status for lead in leads):
            guilty = [name for fault in self._forms if fault.status == status for name in fault.optimizers]
            if guilty:
                open_leads = [lead for lead in leads if lead.place == "optimised" and lead.status == status]
                alike += self._cured(open_leads, guilty)
        return [replace(lead, place="alike") if lead in alike else lead for lead in leads]

    def _cured(self, leads: list[Lead], names: Sequence[str]) -> list[Lead]:
        """Return the leads that are right once these optimizers are off."""
        results = self._screen(optimizers.without(self._cell, names), [lead.sample for lead in leads])
        return [lead for lead, result in zip(leads, results, strict=True) if result.state == "same"]

    def _screen(self, cell: Cell, samples: list[Sample]) -> list[Screened]:
        return self._screener.screen(cell, samples) if samples else []


def _lead(suspect: Suspect, place: Place) -> Lead:
    sample = suspect.sample
    result = suspect.result
    ops = tuple(node.op_type for node in sample.model.graph.node)
    status = "mismatch" if result.state == "different" else result.state
    if status == "error":
        likeness = cause_in(result.detail, ops)
    elif sample.pattern and place != "node":
        likeness = sample.pattern
    else:
        likeness = " ".join(sorted(set(ops)))
    return Lead(suspect.number, sample, ops, status, place, likeness, result.detail)
