"""Runs generated models in batches, and picks out the suspects."""

from onnx_matrix.hunts.screening.records import Batch, Screened, Suspect, Tally

__all__ = ["Batch", "Screened", "Suspect", "Tally"]
