"""How much a ratio costs in seconds or bytes.

A ratio alone cannot place a loss: other work dilutes it, and a tiny part can have a large one. Amounts from
two measurements agree only roughly, so they are held to a half, and never decide whether a release is worse.
"""

from onnx_matrix.execution.speed import Ratio

MOST = 0.5


def loss_of(ratio: Ratio) -> float:
    return (ratio.ratio - 1) * ratio.before


def holds_most(part: Ratio, whole: Ratio) -> bool:
    """Whether `part` loses beyond doubt, and at least half as much as `whole` does."""
    return part.low > 1 and loss_of(part) >= MOST * loss_of(whole)


def is_gone(ratio: Ratio, least_loss: float) -> bool:
    """Whether it is settled within the limit, and loses less than this."""
    return ratio.change in ("same", "better") and loss_of(ratio) < least_loss


def gravest(ratios: list[Ratio]) -> Ratio:
    """Return the one that lies furthest above its limit."""
    return max(ratios, key=lambda each: each.ratio / each.limit)
