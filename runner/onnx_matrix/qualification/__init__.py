"""May we move from this release to that one?"""

from onnx_matrix.qualification.candidates import (
    FILE,
    Candidate,
    Change,
    Decision,
    Gap,
    Kind,
    Qualification,
    Timed,
    UnusedWaiver,
    Waived,
)

__all__ = [
    "FILE",
    "Candidate",
    "Change",
    "Decision",
    "Gap",
    "Kind",
    "Qualification",
    "Timed",
    "UnusedWaiver",
    "Waived",
]
