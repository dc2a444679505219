"""Sorts suspects by cheap runs in batches, so that few of them need to be confirmed."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix import generator
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis import optimizers
from onnx_matrix.generator import Sample
from onnx_matrix.hunts import declared_limits
from onnx_matrix.hunts.backlog import Backlog, Lead, Place
from onnx_matrix.hunts.faults import Fault, at_every_level, cause_in, without_constants
from onnx_matrix.hunts.records import SetAside
from onnx_matrix.hunts.screen import Screened, Screener, Suspect

# Screening says this of an output that has the right type and shape.
_OTHER_VALUES = "other values"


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
        steady = []
        for suspect, result in zip(others, self._screen_again(self._cell, others), strict=True):
            if result.is_suspect:
                steady.append(replace(suspect, result=result))
            else:
                leads.append(_lead(suspect, "unsteady"))
        leads += self._locate(self._without_approximations(steady))
        self._file(leads, self.faults)

    def learn(self, fault: Fault, ops: tuple[str, ...]) -> None:
        """Take note that a reduced case of these operators has the fault, and sort again what waits."""
        forms = self._forms.setdefault(fault, [])
        if len(ops) == 1 and ops != fault.ops and not fault.optimizers:
            return  # another operator of its family may have a fault of its own as well
        forms.append(ops)

        def may_be_it(lead: Lead) -> bool:
            is_open = lead.place == "optimised" and bool(fault.optimizers)
            return lead.status == fault.status and (is_open or self._has_form_of(lead, fault))

        self._file(self._backlog.take(may_be_it), [fault])

    def _without_approximations(self, suspects: list[Suspect]) -> list[Suspect]:
        """Count the suspects that differ only by the runtime's design, and return the others."""
        for cell, ruling in declared_limits.exact_cells(self._cell).items():
            different = [suspect for suspect in suspects if suspect.result.state == "different"]
            suspects = [suspect for suspect in suspects if suspect.result.state != "different"]
            for suspect, result in zip(different, self._screen_again(cell, different), strict=True):
                if result.state == "same":
                    self._count_limit(_lead(suspect, "graph"), ruling)
                else:
                    suspects.append(suspect)
        return suspects

    def _count_limit(self, lead: Lead, detail: str) -> None:
        self._backlog.count(self._limits.setdefault(detail, SetAside("limit", lead.ops, detail)))

    def _locate(self, suspects: Sequence[Suspect]) -> list[Lead]:
        """Tell the suspects that need optimisation from those that one node, or the graph, makes fail."""
        results = [suspect.result for suspect in suspects]
        if self._unoptimised != self._cell:
            results = self._screen_again(self._unoptimised, suspects)
        leads = []
        rest = []
        for suspect, result in zip(suspects, results, strict=True):
            if result.state == "same":
                leads.append(_lead(suspect, "optimised"))
            else:
                rest.append(suspect)
        for lead in self._narrow(rest):
            if self._is_beyond_32_bits(lead):
                self._count_limit(lead, declared_limits.BEYOND_32_BITS)
            else:
                leads.append(lead)
        return leads

    def _is_beyond_32_bits(self, lead: Lead) -> bool:
        if _OTHER_VALUES not in lead.detail or not declared_limits.has_only_32_bits(self._cell):
            return False
        return declared_limits.needs_more_than_32_bits(lead.sample)

    def _narrow(self, suspects: Sequence[Suspect]) -> list[Lead]:
        """Return each suspect's lead: a node that fails alone and so explains it, or else all of it."""
        nodes_of = [generator.single_nodes(suspect.sample) for suspect in suspects]
        results = iter(self._screen(self._cell, [node for nodes in nodes_of for node in nodes]))
        leads = []
        for suspect, nodes in zip(suspects, nodes_of, strict=True):
            alone = [Suspect(suspect.number, node, next(results)) for node in nodes]
            failing = [each for each in alone if each.result.state == suspect.result.state]
            # A wrong shape or index can end in an error or a crash of any later node.
            failing += [each for each in alone if each.result.state == "different"]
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
        if lead.status != fault.status or lead.place == "unsteady":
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
        cell = optimizers.without(self._cell, at_every_level(names))
        results = self._screen(cell, [lead.sample for lead in leads])
        return [lead for lead, result in zip(leads, results, strict=True) if result.state == "same"]

    def _screen_again(self, cell: Cell, suspects: Sequence[Suspect]) -> list[Screened]:
        return self._screen(cell, [suspect.sample for suspect in suspects])

    def _screen(self, cell: Cell, samples: list[Sample]) -> list[Screened]:
        return self._screener.screen(cell, samples) if samples else []


def _lead(suspect: Suspect, place: Place) -> Lead:
    sample = suspect.sample
    result = suspect.result
    ops = without_constants(node.op_type for node in sample.model.graph.node)
    status = "mismatch" if result.state == "different" else result.state
    if place == "unsteady":
        likeness = ""
    elif status == "error":
        likeness = cause_in(result.detail, ops)
    elif sample.pattern and place != "node":
        likeness = sample.pattern
    else:
        symptom = "values" if _OTHER_VALUES in result.detail else ""
        likeness = " ".join([*sorted(set(ops)), symptom])
    return Lead(suspect.number, sample, ops, status, place, likeness, result.detail)
