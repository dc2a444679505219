"""Settles generated inputs by trial runs, before a plan is recorded."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from onnx_matrix.cases import Case, Generation
from onnx_matrix.evidence import recorded
from onnx_matrix.evidence.trials import Trials


@dataclass(frozen=True)
class Draft:
    """A case whose inputs were generated from the model alone, with what is needed to improve them."""

    case: Case
    generation: Generation | None
    """What the user asked for, if anything."""
    trials: Trials


def settle(drafts: Sequence[Draft]) -> list[Case]:
    """Return each case with the inputs that it is to be checked on, and notes on how they were chosen."""
    return [_settle(draft) for draft in drafts]


def _settle(draft: Draft) -> Case:
    golden = draft.trials.golden
    if golden.kind == "recorded":
        return recorded.with_held_inputs(Path(golden.path), draft.case, is_asked=draft.generation is not None)
    return draft.case
