"""Further sizes and options, where the standard's tests are too kind. onnxruntime is the oracle."""

from functools import cache
from itertools import product

import numpy as np
import onnx
from onnx import helper

from support.vetting.onnx_variants import trials_of

_RNG = np.random.default_rng(0)


def noise(*shape, dtype=np.float32):
    if np.dtype(dtype).kind in "iu":
        return _RNG.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return _RNG.standard_normal(shape).astype(dtype)


def whole(*numbers):
    return np.array(numbers, np.int64)


def case(op, *arrays, opset=22, outputs=1, **attributes):
    """`None` leaves an input out."""
    names = ["" if x is None else f"x{number}" for number, x in enumerate(arrays)]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in zip(names, arrays, strict=True)
        if name
    ]
    results = [onnx.ValueInfoProto(name=f"y{number}") for number in range(outputs)]
    node = helper.make_node(op, names, [each.name for each in results], **attributes)
    model = helper.make_model(
        helper.make_graph([node], "main", inputs, results),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=10,
    )
    given = [x for x in arrays if x is not None]
    shapes = " ".join(f"{x.dtype}{list(x.shape)}" for x in given[:2])
    return trials_of(op, f"{op}-{opset} {shapes} {attributes}", model, given)


def pools():
    for op, pad, length in product(
        ("MaxPool", "AveragePool", "LpPool"), ("SAME_UPPER", "SAME_LOWER"), (6, 7)
    ):
        window = {"kernel_shape": [3, 2], "strides": [2, length - 5], "auto_pad": pad}
        yield case(op, noise(2, 3, length, length + 2), opset=11 + length, **window)
    for pads, length, counts in product(([1, 1], [0, 2], [0, 0]), (7, 8), (0, 1)):
        window = {"kernel_shape": [3], "strides": [2 + counts], "pads": pads, "ceil_mode": 1}
        yield case("AveragePool", noise(1, 2, length), count_include_pad=counts, **window)
        yield case("MaxPool", noise(1, 2, length), outputs=1 + counts, **window)
    for op, (length, pad) in product(("MaxPool", "AveragePool"), ((3, 1), (4, 0))):
        window = {"kernel_shape": [3, 3], "strides": [3, 3], "pads": [pad] * 4}
        yield case(op, noise(2, 8, length, length), **window)
    for order in (0, 1):
        window = {"kernel_shape": [2, 3], "dilations": [2, 1], "pads": [1, 0, 0, 1]}
        yield case("MaxPool", noise(2, 3, 6, 5).round(), outputs=2, storage_order=order, **window)
    for dtype in (np.int8, np.uint8):
        yield case("MaxPool", noise(1, 2, 5, 6, dtype=dtype), kernel_shape=[3, 3], pads=[1] * 4)
    yield case("AveragePool", noise(1, 2, 4, 5, 6), kernel_shape=[2, 3, 3], pads=[0, 1, 1] * 2)
    yield case("AveragePool", noise(1, 2, 64, 64) + 30, kernel_shape=[60, 60], strides=[4, 4])
    for op, shape in product(("Average", "Max", "Lp"), ((2, 3, 7), (1, 2, 200, 200))):
        yield case(f"Global{op}Pool", noise(*shape) + 3, opset=17)
    places = _RNG.permutation(2 * 3 * 6 * 8)[: 2 * 3 * 3 * 4].reshape(2, 3, 3, 4)
    yield case("MaxUnpool", noise(2, 3, 3, 4), places, kernel_shape=[2, 2], strides=[2, 2])


def pads():
    amounts = whole(0, 0, 1, 2, 0, 0, 3, 1), whole(0, 1, -1, 2, 0, 0, 2, -2), whole(*[0] * 8)
    for mode, each in product(("constant", "reflect", "edge", "wrap"), amounts):
        yield case("Pad", noise(2, 3, 5, 6), each, mode=mode)
    for mode in ("edge", "wrap"):
        yield case("Pad", noise(2, 3, dtype=np.uint8), whole(7, 8), None, whole(-1), mode=mode)
    for fill in (0.1, np.nan, -np.inf):
        yield case("Pad", noise(3, 4), whole(1, 0, 2, 1), np.array(fill, np.float32), opset=13)
    for size in ((4, 13), (9, 3), (8, 10)):
        yield case("CenterCropPad", noise(8, 10, 3), whole(*size), axes=[0, 1])


def norms():
    for shape in ((2, 4, 7), (1, 4, 150, 150), (2, 4, 3, 4, 5)):
        yield case("InstanceNormalization", noise(*shape) * 3 + 5, noise(4), noise(4), opset=17)
        yield case("GroupNormalization", noise(*shape) + 5, noise(4), noise(4), num_groups=2)
        yield case("BatchNormalization", noise(*shape), *noise(3, 4), abs(noise(4)), opset=9)
    yield case("GroupNormalization", noise(2, 6, 3), noise(3), noise(3), opset=18, num_groups=3)
    yield case("LayerNormalization", noise(2, 3, 900) * 20, noise(900), noise(900), opset=17)
    yield case("LRN", noise(2, 7, 3, 4) * 9, size=5, alpha=0.01)
    for p in (1, 2):
        yield case("LpNormalization", noise(2, 300, 3) * 50, axis=1, p=p, opset=17)


def reductions():
    for op in ("Sum", "Mean", "L1", "L2", "SumSquare", "LogSumExp", "Max", "Min"):
        yield case(f"Reduce{op}", noise(2, 70, 70) + 1, whole(1, -1), keepdims=0, opset=18)
    for op in ("Mean", "L2", "Max", "Prod"):
        yield case(f"Reduce{op}", noise(2, 3, 4), axes=[0, 2], opset=11)
    yield case("ReduceLogSumExp", noise(3, 5) * 200, whole(1), opset=18)
    yield case("CumSum", noise(2, 3000) + 1, np.array(1), reverse=1)
    yield case("TopK", noise(3, 20).round(), whole(4), outputs=2)
    yield case("Softmax", noise(2, 3000) * 9, opset=13)


def indexing():
    yield case("Gather", noise(4, 5, 3), whole(-1, 0, 2, -5).reshape(2, 2), axis=1)
    yield case("GatherElements", noise(3, 4), whole(-1, 0, 2, -4, 1, 1).reshape(3, 2), axis=1)
    yield case("GatherND", noise(2, 4, 5, 3), whole(-1, 0, 2, -5).reshape(2, 1, 2), batch_dims=1)
    yield case("ScatterElements", noise(3, 4), whole(-1, 0, 2).reshape(3, 1), noise(3, 1), axis=1)
    for depth, count, reduction in product((1, 2, 3, 4), (1, 2), ("none", "add")):
        places = whole(0, 1, -2, 3, 1, 0, 2, 1).reshape(2, 4)[:count, :depth]
        shape, outer = (2, 3, 4, 5), [(count,), (1, count)][reduction == "add"]
        operands = places.reshape(*outer, depth), noise(*outer, *shape[depth:])
        yield case("ScatterND", noise(*shape), *operands, reduction=reduction)
    for axis in (0, 2):
        places = _RNG.permuted(np.arange(8).reshape(2, 2, 2) % 2, axis=axis).argsort(axis)
        yield case("ScatterElements", noise(3, 4, 5), places, noise(2, 2, 2), axis=axis)
        yield case(
            "ScatterElements", noise(3, 4, 5), whole(-2)[None, None], noise(1, 1, 1), axis=axis
        )
        yield case("GatherElements", noise(3, 4, 5), places, axis=axis)
        yield case("Gather", noise(3, 4, 5), np.array(-1), axis=axis)
    for start, end, step in ((-1, -(2**63), -1), (99, 1, -3), (-99, -99, -2), (1, 2**63 - 1, 3)):
        yield case("Slice", noise(3, 8), *map(whole, (start, end, -1, step)))


def shapes():
    for mode, block in product(("DCR", "CRD"), (2, 3)):
        yield case("DepthToSpace", noise(2, 2 * block**2, 3, 5), blocksize=block, mode=mode)
        yield case("SpaceToDepth", noise(2, 3, 6, 12), blocksize=block, mode=mode, opset=28)
    for shape in ((6, -1), (0, 4, -1), (4, 3, 2), (24,), (1, 2, 1, 12)):
        yield case("Reshape", noise(2, 3, 4), whole(*shape))
    for shape in ((2, 3, 4), (1, 1, 1), (5, 1, 3, 4)):
        yield case("Expand", noise(3, 1), whole(*shape))
    yield case("Split", noise(2, 7), outputs=3, axis=1, num_outputs=3)
    yield case("Flatten", noise(2, 3, 4, 5), axis=2)
    yield case("Squeeze", noise(2, 1, 4), whole(1))


def activations():
    wide = np.float32([-200, -20, -1e-4, 0, 1e-4, 0.5, 20, 200])
    for op in (
        "Softsign",
        "Softplus",
        "Elu",
        "Selu",
        "Celu",
        "Sigmoid",
        "Tanh",
        "HardSwish",
        "Erf",
    ):
        yield case(op, wide, opset=17)
    for op in ("Mish", "Gelu"):
        yield case(op, wide)


def convolutions():
    for pad, groups in product(("SAME_UPPER", "SAME_LOWER"), (1, 4)):
        weights = noise(4, 4 // groups, 3, 2)
        yield case("Conv", noise(1, 4, 6, 7), weights, auto_pad=pad, strides=[2, 3], group=groups)
        options = {"auto_pad": pad, "strides": [2, 2], "output_padding": [1, groups // 4]}
        yield case("ConvTranspose", noise(1, 4, 5, 6), noise(4, 3, 3, 3), **options)
    for groups, offset_groups, has_mask in (
        (1, 1, False),
        (2, 1, True),
        (1, 2, True),
        (2, 4, True),
    ):
        taps, window = (
            6 * offset_groups,
            {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]},
        )
        operands = noise(6, 4 // groups, 3, 2), noise(2, 2 * taps, 4, 6) * 2, noise(6)
        mask = [noise(2, taps, 4, 6)] * has_mask
        options = window | {"group": groups, "offset_group": offset_groups}
        yield case("DeformConv", noise(2, 4, 6, 7), *operands, *mask, **options)
    for dtype, options in product(
        (np.uint8, np.int8), ({"pads": [0, 0, 1, 2]}, {"auto_pad": "SAME_LOWER", "strides": [2, 2]})
    ):
        zeros = noise(dtype=dtype), noise(dtype=dtype)
        x, weights = noise(1, 40, 6, 8, dtype=dtype), noise(4, 40, 3, 3, dtype=dtype)
        yield case("ConvInteger", x, weights, *zeros, **options)


def products():
    for a, b in (((3, 1, 4, 5), (2, 5, 6)), ((5,), (2, 5, 3)), ((2, 3, 900), (900, 4))):
        yield case("MatMul", noise(*a), noise(*b))
    yield case("Gemm", noise(900, 3), noise(4, 900), noise(4), transA=1, transB=1, alpha=0.5)
    a, b = noise(2, 3, 300, dtype=np.uint8), noise(300, 4, dtype=np.uint8)
    yield case("MatMulInteger", a, b, noise(dtype=np.uint8), noise(4, dtype=np.uint8))
    yield case("Einsum", noise(2, 3, 5), noise(2, 4, 5), equation="bik,bjk->bij")


def quantisers():
    scales, zeros = abs(noise(3, 2)) / 50 + 0.01, noise(3, 2, dtype=np.int8) // 4
    yield case("QuantizeLinear", noise(3, 7), scales, zeros, axis=1, block_size=4)
    yield case("DequantizeLinear", noise(3, 7, dtype=np.int8), scales, zeros, axis=1, block_size=4)
    yield case("DynamicQuantizeLinear", noise(2, 3, 4), outputs=3)


def recurrences():
    for op, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        weights = noise(1, gates * 5, 3), noise(1, gates * 5, 5), noise(1, gates * 10)
        yield case(op, noise(6, 2, 3), *weights, outputs=2, hidden_size=5)
    weights = noise(2, 20, 3), noise(2, 20, 5), noise(2, 40)
    options = {"hidden_size": 5, "direction": "bidirectional"}
    yield case("LSTM", noise(6, 2, 3), *weights, outputs=3, **options)
    yield case("LSTM", noise(6, 2, 3), *weights, np.int32([6, 3]), **options)


@cache
def trials():
    families = pools, pads, norms, reductions, indexing, shapes, activations
    families += convolutions, products, quantisers, recurrences
    return [trial for family in families for each in family() for trial in each]
