"""The ONNX standard's node tests, read from the installed package."""

import warnings
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import onnx
from onnx import numpy_helper

from support.vetting.onnx_variants import trials_of

FAMILIES = {
    "pools": "AveragePool MaxPool LpPool GlobalAveragePool GlobalMaxPool GlobalLpPool MaxUnpool",
    "pads": "Pad CenterCropPad",
    "norms": """BatchNormalization InstanceNormalization LayerNormalization GroupNormalization
        RMSNormalization LpNormalization LRN MeanVarianceNormalization""",
    "reductions": """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin
        ReduceProd ReduceSum ReduceSumSquare ArgMax ArgMin CumSum CumProd LogCumSumExp TopK""",
    "losses": "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
    "indexing": """Gather GatherElements GatherND Scatter ScatterElements ScatterND Slice Compress
        NonZero OneHot Trilu Where ReverseSequence TensorScatter Unique NonMaxSuppression
        TfIdfVectorizer""",
    "shapes": """Reshape Flatten Squeeze Unsqueeze Transpose Concat Split Expand Tile Shape Size
        DepthToSpace SpaceToDepth Col2Im Constant ConstantOfShape Range Identity EyeLike""",
    "activations": """Relu LeakyRelu PRelu Elu Selu Celu Gelu Sigmoid HardSigmoid HardSwish Swish
        Mish Softplus Softsign Tanh ThresholdedRelu Shrink Clip Softmax LogSoftmax Hardmax
        SwiGLU GeGLU""",
    "convolutions": "Conv ConvTranspose ConvInteger QLinearConv DeformConv",
    "matrix products": "MatMul Gemm MatMulInteger QLinearMatMul Einsum GroupedMatMul Det",
    "attention": "Attention RotaryEmbedding CausalConvWithState",
    "signals": "DFT STFT HannWindow HammingWindow BlackmanWindow MelWeightMatrix",
    "bits": "BitwiseAnd BitwiseOr BitwiseXor BitwiseNot BitShift BitCast Pack Unpack",
    "control flow": "If Loop Scan",
    "quantisers": "QuantizeLinear DequantizeLinear DynamicQuantizeLinear DequantizePacked",
    "arithmetic": """Add Sub Mul Div Mod Pow Neg Abs Sign Reciprocal Sqrt Exp Log Erf Floor Ceil
        Round Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Sum Mean Max Min Equal Less
        LessOrEqual Greater GreaterOrEqual And Or Xor Not IsNaN IsInf Cast CastLike Dropout
        Expm1 Log1p""",
    "recurrences": "LSTM GRU RNN",
}
FAMILY_OF = {f"onnx.{op}": family for family, ops in FAMILIES.items() for op in ops.split()}
_PRINTED = "test_averagepool_2d_ceil_last_window_starts_on_pad"


@dataclass(frozen=True)
class NodeTest:
    name: str
    op: str
    model: onnx.ModelProto
    inputs: list
    outputs: list


@cache
def node_tests():
    with warnings.catch_warnings(action="ignore"):
        from onnx.backend.test.case.node import collect_testcases

        cases = collect_testcases()
    found = []
    for case in cases:
        nodes, (inputs, outputs) = case.model.graph.node, case.data_sets[0]
        op, values = nodes[0].op_type, [*case.model.graph.input, *case.model.graph.output]
        is_the_ops_own = len(nodes) == 1 and "_expanded" not in case.name
        has_tensors = all(each.type.HasField("tensor_type") for each in values)
        # The mask of a dropout in training is random, so that only NumPy's own can be equal.
        is_random = "training_dropout" in case.name and "zero_ratio" not in case.name
        if is_the_ops_own and has_tensors and not is_random and f"onnx.{op}" in FAMILY_OF:
            found.append(NodeTest(case.name, op, case.model, _arrays(inputs), _arrays(outputs)))
    return found


@cache
def trials():
    found = (
        each for x in node_tests() for each in trials_of(x.op, x.name, x.model, x.inputs, x.outputs)
    )
    return [replace(each, printed_to=1e-4) if each.name == _PRINTED else each for each in found]


def _arrays(values):
    is_proto = [isinstance(each, onnx.TensorProto) for each in values]
    pairs = zip(values, is_proto, strict=True)
    return [numpy_helper.to_array(x) if proto else np.asarray(x) for x, proto in pairs]
