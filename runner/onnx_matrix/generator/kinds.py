"""Operators by the way in which they treat values. One that is in no set is taken as smooth and inexact."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each element of the result is an element of an operand, whatever its value.
MOVING = _names(
    """CenterCropPad Compress Concat DepthToSpace Dropout Expand Flatten Gather GatherElements GatherND
    Identity MaxUnpool Pad Reshape ReverseSequence Slice SpaceToDepth Split Squeeze TensorScatter Tile
    Transpose Trilu Unsqueeze Upsample Where"""
)
# They read no value of a float operand.
SHAPING = _names("ConstantOfShape EyeLike Shape Size")
COMPARING = _names("Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual")
RANKING = _names("ArgMax ArgMin Hardmax NonMaxSuppression TopK Unique")
# They pick or negate elements, and so add no rounding.
SELECTING = _names("Abs Clip GlobalMaxPool Max MaxPool Min Neg ReduceMax ReduceMin Relu")
# The result jumps where an operand crosses a threshold.
STEPPED = COMPARING | RANKING | _names("Ceil Floor Mod NonZero OneHot Round Shrink Sign ThresholdedRelu")
# They round on the way to a jump.
QUANTISING = _names("DynamicQuantizeLinear QLinearConv QLinearMatMul QuantizeLinear")
CASTING = _names("Cast CastLike")
SCATTERING = _names("ScatterElements ScatterND")
# Sums and products, which are exact on short numbers.
ARITHMETIC = _names("Add Mul Sub")
SUMMING = _names("CumSum Einsum Gemm MatMul ReduceL1 ReduceSum ReduceSumSquare Sum")
# They divide by a deviation, which a runtime may compute as E[x^2] - E[x]^2.
STANDARDISING = _names(
    "GroupNormalization InstanceNormalization LayerNormalization MeanVarianceNormalization"
)
# Each element of the result comes from many, whose order is open.
MIXING = (
    SUMMING
    | STANDARDISING
    | _names(
        """AffineGrid Attention AveragePool BatchNormalization Col2Im Conv ConvTranspose Det DFT
        GlobalAveragePool GlobalLpPool GridSample GRU LpNormalization LpPool LRN LSTM Mean
        NegativeLogLikelihoodLoss ReduceL2 ReduceMean ReduceProd Resize RMSNormalization RNN RoiAlign
        RotaryEmbedding SoftmaxCrossEntropyLoss"""
    )
)
# They compute places or angles in floats, so their error grows with an axis and with the largest value.
INTERPOLATING = _names("DFT GridSample Resize RoiAlign")
# By default their first stage is in float32, whatever the operand's type.
STASHING = _names("GroupNormalization LayerNormalization RMSNormalization")
# Usual formulas for these pass through a number near 1, so a result near 0 is no finer than that.
COARSE_NEAR_ZERO = _names(
    """Acos Acosh AffineGrid Asin Asinh Atanh BlackmanWindow Celu Cos Elu Erf Gelu GRU HammingWindow
    HannWindow HardSigmoid HardSwish Log LogSoftmax LSTM Mish ReduceLogSum ReduceLogSumExp RNN Selu Sigmoid
    Sin Sinh SoftmaxCrossEntropyLoss Softplus Swish Tan Tanh"""
)

TAKING_NAN = MOVING | SHAPING | COMPARING | CASTING
# Clip is left out since its default bounds are finite, and the pools since they may pad with such a bound.
TAKING_INFINITY = TAKING_NAN | _names(
    """Abs Add ArgMax ArgMin Atan Ceil Erf Exp Floor LeakyRelu Max Min Neg ReduceLogSumExp ReduceMax ReduceMin
    Relu Round Sigmoid Sign Softmax Sub Tanh TopK"""
)
# From finite operands, their specifications give an infinity for zero or for an empty set.
MAKING_INFINITY = _names("Log ReduceLogSum ReduceLogSumExp ReduceMax ReduceMin")
