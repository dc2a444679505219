"""Runs generated models in batches, and picks out the suspects."""

from onnx_matrix.hunts.screen.records import Batch, Screened, Suspect, Tally
from onnx_matrix.hunts.screen.screener import Screener
from onnx_matrix.hunts.screen.stream import Stream, open_stream

__all__ = ["Batch", "Screened", "Screener", "Stream", "Suspect", "Tally", "open_stream"]
