"""What an output holds, found by following the model's graph, and so how far it may differ.

An integer may be a level of an image, which right implementations round differently, or a label,
which may differ only where scores tie. A float may come in steps of a quantisation.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

_MAX_STEPS = 4

Kind: TypeAlias = Literal[
    "move",
    "linear",
    "cubic",
    "argmax",
    "argmin",
    "compare",
    "quantise",
    "dequantise",
    "layer",
    "pick",
    "sum",
    "product",
    "squash",
    "gate",
    "top",
    "nonzero",
    "suppress",
    "other",
]
"""A `squash` is rounded as a number near 1 is, as a sigmoid is. A `gate` is also rounded as its
operand is, as x · sigmoid(x) is. A `pick` gives one of its operands' elements, or a constant."""


@dataclass(frozen=True)
class Op:
    """A node of an ONNX or a PyTorch graph. An operand is a value's name, or a number."""

    kind: Kind
    operands: tuple[str | float, ...]
    result: str
    is_float: bool
    axis: int | None = None


@dataclass(frozen=True, eq=False)
class Slack:
    is_float: bool = False
    levels: int = 0
    """The whole levels by which rounding may move a value."""
    scale: str | float | None = None
    """The value or the number that says how large a level is, if it is not 1."""
    choice: Op | None = None
    """The argmax or the comparison of floats that made these labels."""
    quantisers: int = 0
    """The most on one path from an input."""
    is_deep: bool = False
    """Whether a layer sums quantised values on the way, so that one tie that turns moves many."""
    selections: tuple["Slack", ...] = ()
    """The results of the ops on the way that pick elements by their values."""
    op: Op | None = None
    sources: Mapping[str, "Slack"] = field(default_factory=dict, repr=False)
    """The op that made the value, and its operands by name."""


def follow(inputs: Mapping[str, bool], ops: Iterable[Op]) -> dict[str, Slack]:
    """`inputs` says which of the values that no op makes are floats."""
    found = {name: Slack(is_float) for name, is_float in inputs.items()}
    for op in ops:
        sources = {x: found[x] for x in op.operands if isinstance(x, str) and x in found}
        given = list(sources.values())
        worst = max(given, key=lambda each: (each.levels, bool(each.choice)), default=Slack())
        is_deep = any(x.is_deep or (op.kind == "layer" and x.levels > 0) for x in given)
        own = _after(op, worst, given)
        own = replace(own, is_float=op.is_float, is_deep=is_deep, op=op, sources=sources)
        selections = [each for x in given for each in x.selections]
        selections += [own] * (op.kind in ("top", "nonzero", "suppress"))
        found[op.result] = replace(own, selections=tuple(dict.fromkeys(selections)))
    return found


def _after(op: Op, worst: Slack, given: list[Slack]) -> Slack:
    takes_floats = any(each.is_float for each in given)
    if op.kind in ("argmax", "argmin", "compare"):
        return replace(worst, choice=op)
    if op.kind == "quantise":
        # A level that flips in an early layer can move a later one by more than one.
        levels = min(max(worst.quantisers, 1), _MAX_STEPS)
        return Slack(levels=levels, quantisers=worst.quantisers + 1)
    if op.kind == "dequantise":
        return replace(given[0] if given else worst, scale=op.operands[1])
    if op.is_float:
        return worst if op.kind == "move" or worst.scale else Slack(choice=worst.choice)
    if op.kind in ("linear", "cubic"):
        return replace(worst, levels=worst.levels + (1 if op.kind == "linear" else 2))
    return replace(worst, levels=1, scale=None) if takes_floats and not worst.choice else worst


def _kinds(**names: str) -> dict[str, Any]:
    return {name: kind for kind, listed in names.items() for name in listed.split()}


_ONNX_KINDS = _kinds(
    move="Cast Identity Transpose Reshape Flatten Squeeze Unsqueeze Slice Concat Pad Gather",
    top="TopK",
    nonzero="NonZero Compress",
    suppress="NonMaxSuppression",
    argmax="ArgMax",
    argmin="ArgMin",
    compare="Greater GreaterOrEqual Less LessOrEqual",
    quantise="QuantizeLinear",
    dequantise="DequantizeLinear",
    layer="Conv ConvTranspose MatMul Gemm QLinearConv QLinearMatMul QGemm",
    pick="Relu LeakyRelu Clip Max Min Abs Neg Where MaxPool GlobalMaxPool ReduceMax ReduceMin "
    "Split Expand Tile GatherND GatherElements DepthToSpace SpaceToDepth",
    sum="Add Sub Sum Mean ReduceSum ReduceMean AveragePool GlobalAveragePool",
    product="Mul",
    squash="Sigmoid HardSigmoid Erf Softplus Elu Selu Celu Log",
    gate="Gelu HardSwish Swish Mish LogSoftmax ReduceLogSumExp Sin Cos",
)
_ATEN_KINDS = _kinds(
    move="to _to_copy clone contiguous permute transpose view reshape squeeze unsqueeze slice cat",
    top="topk",
    nonzero="nonzero masked_select",
    suppress="torchvision",
    argmax="argmax",
    argmin="argmin",
    compare="gt ge lt le",
    quantise="quantize_per_tensor",
    dequantise="dequantize_per_tensor",
    layer="convolution conv1d conv2d conv_transpose1d conv_transpose2d linear addmm mm matmul",
    pick="relu leaky_relu clamp hardtanh maximum minimum abs neg where max_pool2d amax amin select "
    "flatten expand repeat index gather pixel_shuffle",
    sum="add sub rsub sum mean avg_pool2d adaptive_avg_pool2d",
    product="mul",
    squash="sigmoid hardsigmoid erf softplus elu selu celu log",
    gate="gelu hardswish silu mish log_softmax _log_softmax logsumexp sin cos",
)
_INDEXED = _kinds(argmax="aten.max.dim", argmin="aten.min.dim")


def of_onnx(graph: Any) -> dict[str, Slack]:
    from onnx import TensorProto, helper

    def is_float(element: int) -> bool:
        return "FLOAT" in (name := TensorProto.DataType.Name(element)) or name == "DOUBLE"

    floats = {each.name: is_float(each.type.tensor_type.elem_type) for each in graph.input}
    floats |= {each.name: is_float(each.data_type) for each in graph.initializer}

    def ops() -> Iterator[Op]:
        for node in graph.node:
            values = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            kind, operands = _ONNX_KINDS.get(node.op_type, "other"), list(node.input)
            if node.op_type in ("Resize", "Upsample"):
                mode = values.get("mode", b"nearest").decode()
                kind, operands = "move" if mode == "nearest" else mode, operands[:1]
            elif node.op_type in ("Shape", "Size"):
                operands = []
            if node.op_type in ("Cast", "Constant"):
                gives_floats = is_float(
                    values.get("to") or getattr(values.get("value"), "data_type", 0)
                )
            elif (
                kind in ("argmax", "argmin", "compare", "quantise")
                or node.op_type == "Equal"
                or node.op_type.startswith(("QLinear", "QGemm"))
            ):
                gives_floats = False
            else:
                gives_floats = kind == "dequantise" or any(floats.get(name) for name in operands)
            for name in node.output:
                floats[name] = gives_floats
                axis = values.get("axis", -1 if kind == "top" else 0)
                yield Op(kind, tuple(operands), name, gives_floats, axis)

    return follow(dict(floats), ops())


def of_fx(graph: Any) -> dict[str, Slack]:
    def op(node: Any) -> Op:
        name = str(node.target).removeprefix("aten.").removeprefix("quantized_decomposed.")
        name = name.partition(".")[0]
        kind, operands = _ATEN_KINDS.get(name, "other"), [n.name for n in node.all_input_nodes]
        if "upsample" in name:
            kind = "move" if "nearest" in name else "linear" if "linear" in name else "cubic"
        rest = [*node.args[1:], *node.kwargs.values()]
        axis = rest[0] if kind in ("argmax", "argmin") and rest else None
        if name == "getitem" and rest == [1] and str(node.args[0].target) in _INDEXED:
            x, axis, *_ = node.args[0].args
            kind, operands = _INDEXED[str(node.args[0].target)], [x.name]
        if kind == "top":
            axis = node.args[2] if node.args[2:] else node.kwargs.get("dim", -1)
        if name == "index" and any(
            "bool" in str(x.meta["val"].dtype) for x in node.all_input_nodes
        ):
            kind = "nonzero"
        has_numbers = kind in ("compare", "dequantise", "product")
        numbers = [each for each in rest if has_numbers and isinstance(each, int | float)]
        dtype = getattr(node.meta.get("val"), "dtype", None)
        return Op(
            kind, (*operands, *numbers), node.name, bool(dtype and dtype.is_floating_point), axis
        )

    return follow({}, map(op, graph.nodes))
