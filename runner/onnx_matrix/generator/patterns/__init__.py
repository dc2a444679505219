"""Graphs that optimizers look for, and near misses of them."""

import functools
from collections.abc import Callable

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.patterns import (
    activations,
    arithmetic,
    attention,
    casts,
    convolutions,
    eliminations,
    normalisations,
    products,
    quantisation,
    reshapes,
    slices,
    surroundings,
    transposes,
)
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.rounding_errors import require_comparable
from onnx_matrix.generator.tensor import Tensor

Pattern = Callable[[Builder, NearMiss], Tensor]

# Each adds its nodes and returns their result. The function's name is the pattern's.
_TABLE: tuple[Pattern, ...] = (
    activations.bounds,
    activations.gelu_erf,
    activations.gelu_tanh,
    activations.swish,
    activations.hard_swish,
    activations.softplus,
    activations.leaky_relu,
    activations.softmax,
    arithmetic.reciprocal_product,
    arithmetic.linear_chain,
    arithmetic.powers,
    arithmetic.cancelling_pair,
    arithmetic.negated_condition,
    arithmetic.known_condition,
    arithmetic.expanded_operand,
    attention.scaled_attention,
    attention.encoder_attention,
    attention.rotary_embedding,
    casts.cast_chain,
    casts.cast_fork,
    casts.cast_around,
    casts.half_precision,
    convolutions.conv_affine,
    convolutions.conv_activation,
    convolutions.scaled_conv,
    convolutions.channel_blocks,
    convolutions.pad_conv,
    convolutions.pad_average_pool,
    convolutions.pad_max_pool,
    eliminations.neutral_operand,
    eliminations.idle_layout,
    eliminations.idle_window,
    eliminations.copies,
    eliminations.twin_nodes,
    eliminations.twin_constants,
    eliminations.folded_constants,
    eliminations.branches,
    normalisations.layer_norm,
    normalisations.rms_norm,
    normalisations.skip_norm,
    normalisations.group_norm,
    normalisations.l2_norm,
    normalisations.matmul_batch_norm,
    products.matmul_add,
    products.matmul_scale,
    products.matmul_transpose,
    products.gemm_transpose,
    products.gemm_sum,
    products.sibling_products,
    quantisation.quantised_move,
    quantisation.quantised_along_axis,
    quantisation.quantised_result,
    quantisation.quantised_function,
    quantisation.quantised_join,
    quantisation.quantised_product,
    quantisation.quantised_conv,
    quantisation.quantised_twice,
    quantisation.integer_product,
    reshapes.reshape_chain,
    reshapes.computed_shape,
    reshapes.shape_reader,
    reshapes.shuffled_blocks,
    reshapes.reduction_chain,
    slices.sibling_slices,
    slices.gathered_range,
    slices.split_concat,
    slices.strided_blocks,
    slices.repeated_layout,
    slices.grown_and_cut,
    transposes.transpose_chain,
    transposes.transpose_through_axes,
    transposes.transpose_through_elementwise,
    transposes.transposed_operands,
    transposes.channels_last,
    transposes.transpose_reshape,
)


def _add(pattern: Pattern, graph: Builder) -> None:
    """Add a pattern or a near miss of it, in the surroundings that a larger model may give it."""
    near = NearMiss(graph)
    if graph.chance(0.03):
        result = surroundings.in_a_branch(graph, lambda: pattern(graph, near))
    else:
        result = pattern(graph, near)
    require_comparable(result)
    if near.departs("shared", 1):
        graph.attempt(lambda: surroundings.share(graph))
    # Many fusions leave a node alone whose result is an output.
    if graph.chance(0.6):
        graph.attempt(lambda: surroundings.consume(graph, result))


# Each adds its nodes to an empty graph.
PATTERNS: dict[str, Callable[[Builder], object]] = {
    pattern.__name__: functools.partial(_add, pattern) for pattern in _TABLE
}
