"""The ops that pass their outside tests, as torch-mlir lowers them or after a mend."""

_ONNX = """
    AveragePool MaxPool LpPool GlobalAveragePool GlobalMaxPool GlobalLpPool MaxUnpool
    Pad CenterCropPad
    BatchNormalization InstanceNormalization LayerNormalization GroupNormalization RMSNormalization
    LpNormalization LRN MeanVarianceNormalization
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare ArgMax ArgMin CumSum TopK
    Gather GatherElements GatherND Scatter ScatterElements ScatterND Slice OneHot Trilu Where
    Reshape Flatten Squeeze Unsqueeze Transpose Concat Split Expand Tile Shape Size
    DepthToSpace SpaceToDepth Constant ConstantOfShape Range Identity EyeLike
    Relu LeakyRelu PRelu Elu Selu Celu Gelu Sigmoid HardSigmoid HardSwish Swish Mish Softplus
    Softsign Tanh ThresholdedRelu Shrink Clip Softmax LogSoftmax Hardmax
    ConvInteger QLinearConv DeformConv MatMul Gemm MatMulInteger QLinearMatMul Einsum
    QuantizeLinear DequantizeLinear DynamicQuantizeLinear
    Add Sub Mul Div Mod Pow Neg Abs Sign Reciprocal Sqrt Exp Log Erf Floor Ceil Round
    Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Sum Mean Max Min
    Equal Less LessOrEqual Greater GreaterOrEqual And Or Xor Not IsNaN IsInf Cast CastLike Dropout
    LSTM GRU RNN
"""
_ATEN = """
"""
VETTED = frozenset(
    [
        *(f"onnx.{name}" for name in _ONNX.split()),
        *(f"aten.{name}" for name in _ATEN.split()),
        "torchvision.deform_conv2d",
    ]
)
