"""The ops that pass their outside tests, as torch-mlir lowers them or after a mend."""

from mlir_resize.read import aten_ops
from mlir_resize.torch_ir.types import family

_ONNX = """
    AveragePool MaxPool LpPool GlobalAveragePool GlobalMaxPool GlobalLpPool MaxUnpool
    Pad CenterCropPad
    BatchNormalization InstanceNormalization LayerNormalization GroupNormalization RMSNormalization
    LpNormalization LRN MeanVarianceNormalization
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare ArgMax ArgMin CumSum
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
    LSTM GRU RNN CumProd LogCumSumExp Expm1 Log1p ReverseSequence TensorScatter Det DFT STFT
    BitwiseAnd BitwiseOr BitwiseXor BitwiseNot BitShift If Loop Scan
    SequenceEmpty SequenceConstruct SequenceInsert SequenceErase SequenceAt SequenceLength
    SplitToSequence ConcatFromSequence Optional OptionalGetElement OptionalHasElement
    RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli
"""
_ATEN = """
    avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool3d max_pool2d_with_indices
    max_pool3d_with_indices adaptive_max_pool2d adaptive_max_pool3d max_unpool2d max_unpool3d
    pad constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d
    replication_pad1d replication_pad2d replication_pad3d
    group_norm rms_norm linalg_vector_norm var var_mean sum mean cumsum all
    embedding gather index index_select slice_scatter flip roll repeat broadcast_to
    mm bmm sin cos log rsqrt remainder floor_divide full full_like empty_strided scalar_tensor
    acos acosh asin asinh atan atan2 atanh cosh sinh tan log10 log2 fmod sign trunc isinf isnan
    bitwise_not bitwise_xor logical_xor any prod logsumexp sort masked_select addmm _cdist_forward
    as_strided diagonal split_with_sizes col2im copy empty fill resize_ fft_rfft
    index_put masked_scatter scatter scatter_add scatter_reduce select_scatter
    embedding_bag _embedding_bag native_dropout rand randn
    native_group_norm native_layer_norm _native_batch_norm_legit
    _native_batch_norm_legit_no_training native_group_norm_backward native_layer_norm_backward
    convolution_backward embedding_dense_backward max_pool2d_with_indices_backward
    _local_scalar_dense sym_size sym_numel sym_storage_offset sym_is_contiguous
"""
_INLINED = """
    Attention RotaryEmbedding CausalConvWithState GroupedMatMul SwiGLU GeGLU
    NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss Pack Unpack
    HannWindow HammingWindow BlackmanWindow
"""
INLINED = frozenset(f"onnx.{name}" for name in _INLINED.split())
"""A pipeline replaces these with the bodies by which the standard defines them."""
VETTED = frozenset(
    [
        *INLINED,
        *(f"onnx.{name}" for name in _ONNX.split()),
        *(f"aten.{name}" for name in _ATEN.split()),
        # Our own tests run each op that can be fused against its framework, fused and not.
        *map(family, aten_ops.ROWS),
        *("prims.squeeze", "prims.view_of", "torchvision.deform_conv2d"),
        *(
            f"quantized_decomposed.{name}_per_{kind}"
            for name in ("quantize", "dequantize")
            for kind in ("tensor", "channel")
        ),
    ]
)
