"""Which measures a search for speed takes, and with which limits."""

from collections.abc import Mapping

from onnx_matrix.api.selection import Texts, as_strings
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.matrix import Matrix
from onnx_matrix.tolerance import SPEED_LIMITS, SpeedMeasure

# Whether to search for speed, or the limits to do it with.
Speed = bool | Mapping[str, float]


def choose(matrix: Matrix, speed: Speed, measure: Texts) -> dict[SpeedMeasure, float]:
    """Return the limit of each measure that is wanted. It is empty for a search for failures."""
    wanted = as_strings(measure)
    if speed is False and not wanted:
        return {}
    for name in wanted:
        if name not in SPEED_LIMITS:
            raise UsageError(f"'{name}' is not a measure.", nearest(name, list(SPEED_LIMITS)))
    return {name: limit for name, limit in of_all(matrix, speed).items() if name in wanted or not wanted}


def of_all(matrix: Matrix, speed: Speed) -> dict[SpeedMeasure, float]:
    """Return the limit of every measure: the caller's, or else the matrix's, or else the default."""
    if isinstance(speed, bool):
        return matrix.policy.speed or SPEED_LIMITS
    from onnx_matrix.matrix.policy_entries import read_speed_limits

    return read_speed_limits(speed)
