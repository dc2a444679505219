"""The loop of a hunt: take the suspects that screening has found, sort them, and confirm the most novel."""

import contextlib
import shutil
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from onnx_matrix import generator, storage
from onnx_matrix.cases import Case, CaseSource, loader
from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.progress import Progress
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.errors import InputError, MatrixError, ModelError
from onnx_matrix.generator.sample import TYPES
from onnx_matrix.hunts import confirmation, known_faults
from onnx_matrix.hunts.backlog import Backlog, Lead
from onnx_matrix.hunts.clock import Clock
from onnx_matrix.hunts.confirmation import Confirmed, NoFinding
from onnx_matrix.hunts.faults import Fault, original_of
from onnx_matrix.hunts.folder import HuntFolder
from onnx_matrix.hunts.records import Finding, Hunt, KnownFault, SetAside
from onnx_matrix.hunts.screen import Batch, Screener, Stream, Suspect, Tally, open_stream
from onnx_matrix.hunts.sorter import Sorter

# Screening ends this share of the time early, so that its last suspects can be confirmed.
_LAST_SHARE = 0.15
_MAX_LAST_SECONDS = 10.0
# Until then, kinds that are likely nothing new get no more of the time than this.
_SHARE_OF_RETRIES = 0.25
# Sorting costs by the call, so suspects are gathered until there are this many, or for this long.
_SUSPECTS_AT_ONCE = 24
_GATHERING_SECONDS = 2.0


class Hunter:
    """`checker` must run by the `clock`. `hunt` is the record to begin with."""

    def __init__(
        self,
        hunt: Hunt,
        cell: Cell,
        checker: Checker,
        screener: Screener,
        clock: Clock,
        folder: HuntFolder,
        progress: Progress,
    ) -> None:
        self._hunt = hunt
        self._cell = cell
        self._checker = checker
        self._screener = screener
        self._clock = clock
        self._folder = folder
        self._progress = progress
        self._backlog = Backlog()
        self._sorter = Sorter(screener, cell, self._backlog)
        self._findings: dict[Fault, Finding] = {}
        self._known: dict[Fault, KnownFault] = {}
        self._tally = Tally()
        self._taken = 0
        self._wanted_models: int | None = None
        self._seconds_of_retries = 0.0

    def learn(self, specs: Iterable[CaseSpec]) -> None:
        """Take the faults that these cases have on the cell as known."""
        sound = []
        for spec in specs:
            fault = known_faults.identify(self._checker, spec, self._cell)
            if fault is None:
                sound.append(spec.case.name)
                continue
            original = original_of(fault, self._sorter.faults) or fault
            known = KnownFault(spec.case.source, fault.status, fault.ops, fault.optimizers)
            self._known.setdefault(original, known)
            self._sorter.learn(original, fault.ops)
        if sound:
            note = f"Not taken as known, as they do not fail on {self._cell}: {', '.join(sound)}."
            self._hunt = replace(self._hunt, notes=(*self._hunt.notes, note))

    def search(self, support: generator.Support, seconds: float, models: int | None) -> None:
        """Screen and confirm for this long, or this many models. Raises `Unavailable` if the cell is lost."""
        deadline = time.monotonic() + seconds - min(_LAST_SHARE * seconds, _MAX_LAST_SECONDS)
        self._wanted_models = models
        left_out = tuple(dtype for dtype in TYPES if dtype not in support.types)
        self._hunt = replace(self._hunt, max_opset=support.max_opset, types_left_out=left_out)
        with self._clock.running(seconds, self._screener.runner.abort):
            with open_stream(
                self._screener, self._cell, self._hunt.seed, support, deadline, models
            ) as stream:
                try:
                    self._follow(stream)
                finally:
                    self._tally = stream.tally
            while self._confirm_next(may_try_again=True):
                self._tick()

    def record(self) -> Hunt:
        """Return what has been found so far."""
        counts = self._backlog.counts()
        set_aside = [replace(each, suspects=counts[each]) for each in counts if isinstance(each, SetAside)]
        tally = self._tally
        if unsorted := max(0, tally.suspects - counts.total()):
            set_aside.append(SetAside("unconfirmed", (), "They were not sorted in time.", suspects=unsorted))
        return replace(
            self._hunt,
            seconds=round(self._clock.spent, 1),
            models=tally.models,
            suspects=tally.suspects,
            unsupported=tally.unsupported,
            unavailable=dict(tally.unavailable),
            findings=tuple(replace(each, suspects=counts[key] or 1) for key, each in self._findings.items()),
            known=tuple(replace(each, suspects=counts[key]) for key, each in self._known.items()),
            set_aside=tuple(sorted(set_aside, key=lambda each: -each.suspects)),
            operators=dict(sorted(tally.operators.items())),
            patterns=dict(sorted(tally.patterns.items())),
            logged=tally.logged,
            optimizers={name: tally.fired[name] for name in sorted(tally.optimizers)},
        )

    def _follow(self, stream: Stream) -> None:
        """Sort the stream's suspects as they come, and confirm one between two sortings."""
        self._tick()
        batches = iter(stream)
        is_idle = True
        while (suspects := self._gather(batches, stream.tally.suspects, is_idle)) is not None:
            self._clock.check()
            self._sorter.sort(suspects)
            may_try_again = self._seconds_of_retries < _SHARE_OF_RETRIES * self._clock.spent
            is_idle = not self._confirm_next(may_try_again)
            self._tick()

    def _gather(self, batches: Iterator[Batch], found: int, is_idle: bool) -> list[Suspect] | None:
        """Take suspects until `found` have been taken in all, and if idle wait for more. None at the end."""
        suspects: list[Suspect] = []
        until = time.monotonic() + _GATHERING_SECONDS
        while True:
            may_wait = is_idle and len(suspects) < _SUSPECTS_AT_ONCE and time.monotonic() < until
            if self._taken >= found and not may_wait:
                return suspects
            batch = next(batches, None)
            if batch is None:
                return suspects or None
            suspects += batch.suspects
            self._taken += batch.tally.suspects
            self._tally += batch.tally
            self._tick()

    def _tick(self) -> None:
        line = f"models: {self._tally.models:,}, suspects: {self._taken:,}, new faults: {len(self._findings)}"
        share = self._clock.spent / self._clock.seconds
        if self._wanted_models:
            share = max(share, self._tally.models / self._wanted_models)
        self._progress.tick(min(share, 1.0), line)

    def _confirm_next(self, may_try_again: bool) -> bool:
        """Confirm the most promising lead. Returns False if none is worth it now."""
        lead = self._backlog.next_lead(may_try_again)
        if lead is None:
            return False
        began = self._clock.spent
        is_retry = not self._backlog.is_novel(lead)
        try:
            with self._case_of(lead) as case:
                self._settle(lead, self._confirm(lead, case))
        except NoFinding as cause:
            kept = self._folder.add_inconclusive(lead) if cause.ruling == "inconclusive" else ""
            self._backlog.settle(lead, SetAside(cause.ruling, lead.ops, cause.detail, kept), is_new=False)
        if is_retry:
            self._seconds_of_retries += self._clock.spent - began
        return True

    def _confirm(self, lead: Lead, case: Case) -> Confirmed:
        """Return the lead's fault, or raise `NoFinding`."""
        try:
            return confirmation.confirm(self._checker, case, self._cell)
        except NoFinding as cause:
            # The judge may forgive a difference or allow more time, but an error or a crash did happen.
            if cause.ruling == "no-fault" and (lead.place == "unsteady" or lead.status in ("error", "crash")):
                detail = (
                    f"It passes alone, but after other models its status was {lead.status}. {lead.detail}"
                )
                raise NoFinding("inconclusive", detail) from None
            raise
        except (InputError, ModelError) as error:
            raise NoFinding("inconclusive", str(error)) from None
        except (MatrixError, OSError, OutOfTime):
            raise
        except Exception as error:  # one odd model must not cost the rest of the hunt
            detail = f"onnx-matrix itself failed on it, so please report it: {type(error).__name__}: {error}"
            raise NoFinding("inconclusive", detail) from None

    def _settle(self, lead: Lead, confirmed: Confirmed) -> None:
        """Count a confirmed fault as a repeat, or else make a finding of it."""
        fault = confirmed.fault
        original = original_of(fault, self._sorter.faults)
        if original is None:
            confirmation.require_steady(confirmed)
            finding = self._folder.add_finding(confirmation.with_a_runtime_as_good(confirmed), lead.number)
            self._findings[fault] = finding
        self._backlog.settle(lead, original or fault, is_new=original is None)
        if original is None:
            self._folder.save(self.record())
            self._folder.record_run()
            self._progress.say(f"Found {Path(finding.case).name}: {' + '.join(fault.ops)}")
        self._sorter.learn(original or fault, fault.ops)

    @contextlib.contextmanager
    def _case_of(self, lead: Lead) -> Iterator[Case]:
        """Yield the lead as a case without the generator's outputs, so that its golden is cross-checked."""
        folder = storage.scratch_path()
        try:
            generator.write_case(lead.sample, folder, with_expected=False)
            yield loader.load(CaseSource(lead.sample.name, str(folder)), self._checker.blobs)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
