"""One request on this machine: find its stored outcome, or run it on a worker and store that."""

import contextlib
from dataclasses import replace
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.cases import Case
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import generators, integrity, store
from onnx_matrix.execution.connection import WorkerConnection, allowed_seconds
from onnx_matrix.execution.outcome import Limits, Outcome, Request, unavailable
from onnx_matrix.execution.pool import Prepared
from onnx_matrix.reasons import Reason
from onnx_matrix.runtimes import threads

# A job whose files were touched while it ran is run again, this many times in all.
_MAX_ATTEMPTS = 3


class JobRunner:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._library_digests: dict[tuple[str, ...], tuple[str, ...]] = {}

    def pin_libraries(self, case: Case) -> None:
        """Hash the case's custom-operator libraries, once. Every job must then find them the same."""
        if case.libraries not in self._library_digests:
            self._library_digests[case.libraries] = integrity.library_digests(case)

    def load_cached(self, prepared: Prepared, request: Request) -> Outcome | None:
        """Return the stored outcome, if the request allows one and it came within the time limit."""
        if request.fresh or not _is_cacheable(prepared, request):
            return None
        stored = store.load_cached(self._store_path(prepared, request))
        if stored is None and not request.twice and len(request.case.data_sets) == 1:
            stored = self._stored_first_run(prepared, request)
        if stored and stored.came_within(allowed_seconds(prepared.environment, self._timeout(request))):
            return stored
        return None

    def run(self, worker: WorkerConnection, prepared: Prepared, request: Request) -> Outcome:
        """Run the request and store its outcome. A failure of the machine is an outcome too."""
        if request.case.model.is_ort_file and not runtimes.RUNTIMES[request.cell.runtime].reads_ort_files:
            detail = "Only ONNX Runtime reads a .ort file."
            return Outcome("unsupported", reason=Reason.UNSUPPORTED, detail=detail)
        gpu = storage.locked("gpu") if request.cell.cuda else contextlib.nullcontext()
        try:
            with gpu:
                outcome = self._run_to_its_end(worker, request)
                outcome, is_complete = self._with_generator(worker, request, outcome)
        except (Unavailable, OSError) as error:
            with contextlib.suppress(Unavailable, OSError):
                worker.close()  # it may be in the middle of a message
            return unavailable(error)
        if is_complete and request.store and _is_cacheable(prepared, request):
            store.save(self._store_path(prepared, request), request, outcome)
        return outcome

    def _stored_first_run(self, prepared: Prepared, request: Request) -> Outcome | None:
        """Return the first run of a stored session that ran the request's one data set twice."""
        stored = store.load_cached(self._store_path(prepared, replace(request, twice=True)))
        if stored is None or stored.failed_in_second_run(request.case):
            return None
        return replace(stored, second_run=None, second_generator="")

    def _run_to_its_end(self, worker: WorkerConnection, request: Request) -> Outcome:
        if request.kind != "batch":
            return self._run_on_intact_files(worker, request)
        from onnx_matrix.execution import batches

        return batches.run(request, lambda rest: self._run_on_intact_files(worker, rest))

    def _run_on_intact_files(self, worker: WorkerConnection, request: Request) -> Outcome:
        """Run the job, and make sure that it read the very files that its outcome will stand for."""
        case = request.case
        libraries = self._library_digests[case.libraries]
        try:
            for _ in range(_MAX_ATTEMPTS):
                before = integrity.stamps(case)
                integrity.check_inputs(case)
                outcome = worker.run(request, self._timeout(request))
                integrity.check_inputs(case)
                # With equal stamps, what the files hold now is what they held throughout.
                integrity.check_files(case, libraries)
                if integrity.stamps(case) == before:
                    return outcome
                if not worker.alive:
                    break
                worker.forget_sent_files()
            raise integrity.model_changed(case)
        except integrity.FileChanged as cause:
            worker.forget_sent_files()
            return unavailable(cause)

    def _with_generator(
        self, worker: WorkerConnection, request: Request, outcome: Outcome
    ) -> tuple[Outcome, bool]:
        """Add how the cell draws random numbers. Also return whether asking again would tell no more."""
        probe = generators.probe_request(request) if outcome.state == "ok" else None
        if probe is None:
            return outcome, True
        probed = worker.run(probe, self._timeout(request))
        outcome = generators.with_fingerprints(outcome, request.case.model.random_nodes, probed)
        return outcome, probed.state not in ("unavailable", "timeout")

    def _store_path(self, prepared: Prepared, request: Request) -> Path:
        limit = self._limits.memory
        # What fitted in all the memory says nothing of a limit that the user sets.
        setup_key = f"{prepared.key}/{limit}" if limit else prepared.key
        return store.path_for(setup_key, request, self._library_digests[request.case.libraries])

    def _timeout(self, request: Request) -> float:
        return request.timeout or self._limits.timeout


def _is_cacheable(prepared: Prepared, request: Request) -> bool:
    """Whether the key can hold all that decides the outcome. It cannot hold the timing of threads."""
    if request.kind == "batch":  # what one model does there may depend on those before it
        return False
    return prepared.environment.cacheable and not threads.may_race(request.cell)
