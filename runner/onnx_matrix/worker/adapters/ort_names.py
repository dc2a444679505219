"""The names that `disabled_optimizers` takes in some release. ONNX Runtime ignores any other in silence.

They are from the logs and binaries of 1.12.1 to 1.32.0. A later release is asked for its own.
"""

from __future__ import annotations

import re
from typing import Iterable

_RULES = """
    CastChainElimination CastElimination ClipQuantRewrite ConvAddFusion ConvBNFusion ConvMulFusion
    DivMulFusion EliminateDropout EliminateIdentity EliminateSlice ExpandElimination FuseReluClip
    GemmSumFusion GemmTransposeFusion LabelEncoderFusion MatMul_BatchNormalization_Fusion NoopElimination
    NotWhereFusion Pad_Fusion PreShapeNodeElimination ReluQuantRewrite UnsqueezeElimination
"""
_TRANSFORMERS = """
    AttentionFusion Avx2WeightS8ToU8Transformer BiasDropoutFusion BiasGeluFusion BiasSkipLayerNormFusion
    BiasSoftmaxFusion CommonSubexpressionElimination ConstantFolding ConstantFoldingDQ ConstantSharing
    ConvActivationFusion ConvAddActivationFusion DQMatMulNBitsFusion DoubleQDQPairsRemover
    DynamicQuantizeMatMulFusion EmbedLayerNormFusion FastGeluFusion FreeDimensionOverrideTransformer
    FuseFp16InitializerToFp32NodeTransformer GatherSliceToSplitFusion GatherToSliceFusion
    GatherToSplitFusion GeluApproximation GeluFusion GeluFusionL1 GeluFusionL2 GemmActivationFusion
    GqaValueLayoutTransformer GroupQueryAttentionFusion GroupQueryAttentionPreNormFusion LayerNormFusion
    LayerNormFusionL1 LayerNormFusionL2 Level1_RuleBasedTransformer Level2_RuleBasedTransformer
    MatMulActivationFusion MatMulAddFusion MatMulIntegerToFloatFusion MatMulNBitsFusion MatMulNBitsMlpFusion
    MatMulNBitsQLoRAFusion MatMulNBitsQkvFusion MatMulScaleFusion MatmulTransposeFusion NchwcTransformer
    NhwcTransformer QDQFinalCleanupTransformer QDQPropagationTransformer QDQS8ToU8Transformer
    QDQSelectorActionTransformer QuickGeluFusion ReshapeFusion RocmBlasAltImpl ShapeInputMerge
    SimplifiedLayerNormFusion SkipLayerNormFusion SliceConcatToSpaceToDepthFusion SwiGluFusion
    TransposeOptimizer TransposeOptimizer_CPUExecutionProvider WeightBiasQuantization WhereDummyDq
"""
RULES = frozenset(_RULES.split())
KNOWN = RULES | frozenset(_TRANSFORMERS.split())
# These are logged like the rest, and run whatever is asked.
ALWAYS_RUN = (
    "CastFloat16Transformer",
    "EnsureUniqueDQForNodeUnit",
    "MemcpyTransformer",
    "RemoveDuplicateCastTransformer",
)
# Classes whose own names are ignored.
ACCEPTED_AS = {
    "PadFusion": "Pad_Fusion",
    "MatmulBNFusion": "MatMul_BatchNormalization_Fusion",
    "ClipQuantFusion": "ClipQuantRewrite",
    "ReluQuantFusion": "ReluQuantRewrite",
    "FuseInitializersTransformer": "FuseFp16InitializerToFp32NodeTransformer",
    "InsertCastTransformer": "CastFloat16Transformer",
}
# The release from which a name is ignored, and the names that took its place.
_RENAMED = {
    "GatherToSplitFusion": ((1, 18), ("GatherSliceToSplitFusion",)),
    "GeluFusion": ((1, 20), ("GeluFusionL1", "GeluFusionL2")),
    "LayerNormFusion": ((1, 20), ("LayerNormFusionL1", "LayerNormFusionL2")),
}


def release(version: str) -> tuple[int, ...]:
    """Return the major and minor number."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def why_ignored(name: str, accepted: Iterable[str]) -> str:
    """Say why a name that is not among `accepted` switches nothing off, and what to write in its place."""
    import difflib

    meant = ACCEPTED_AS.get(name, name)
    if meant in ALWAYS_RUN:
        return f"ONNX Runtime always runs {name}, and would ignore disable={name}. Leave it out."
    by_lower = {choice.lower(): choice for choice in accepted}
    close = difflib.get_close_matches(meant.lower(), by_lower, n=1)
    remedy = f"Did you mean '{by_lower[close[0]]}'?" if close else "`explain` names the optimizer at fault."
    return f"ONNX Runtime has no optimizer '{name}', and would switch nothing off. {remedy}"


def still_on(names: list[str], version: str) -> list[str]:
    """Return the optimizers that stay on in this release, as `names` has only their former or later names."""
    if not names:
        return []
    running: list[str] = []
    for name in names:
        since, successors = _RENAMED.get(name, ((), ()))
        if release(version) >= since:
            running.extend(successor for successor in successors if successor not in names)
    for former, (since, successors) in _RENAMED.items():
        if release(version) < since and former not in names and set(successors) & set(names):
            running.append(former)
    return running
