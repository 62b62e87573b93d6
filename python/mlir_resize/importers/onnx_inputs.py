"""The shapes of an ONNX model's inputs: as declared, as the user gives them, or deduced."""

from collections.abc import Mapping, Sequence

import onnx

from mlir_resize.importers.onnx_graphs import attributes_of
from mlir_resize.outcome import ResizeError
from mlir_resize.runtime.signature import fits, show

# Arithmetic could broadcast an input of a lower rank, which the compiled model would then refuse.
_KEEP_RANK = (
    *("Identity", "Cast", "Relu", "Sigmoid", "Tanh", "Clip", "Pad", "Slice", "Concat"),
    *("BatchNormalization", "InstanceNormalization", "QuantizeLinear", "DequantizeLinear"),
    *("Add", "Sub", "Mul", "Div"),
)


def variable_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Old files list their weights among the inputs too."""
    constants = {tensor.name for tensor in graph.initializer}
    constants |= {sparse.values.name for sparse in graph.sparse_initializer}
    return [each for each in graph.input if each.name not in constants]


def declared_shape(info: onnx.ValueInfoProto) -> list[int | None] | None:
    """Some exporters write an unknown length as −1."""
    if not info.type.tensor_type.HasField("shape"):
        return None
    dimensions = info.type.tensor_type.shape.dim
    return [
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None for d in dimensions
    ]


def input_shapes(
    graph: onnx.GraphProto, given: Mapping[str, Sequence[int]]
) -> dict[str, Sequence[int | None]]:
    """The shapes of the tensor inputs. `given` fixes the dynamic lengths of those that it names."""
    inputs = {x.name: x for x in variable_inputs(graph) if x.type.HasField("tensor_type")}
    for name in given.keys() - {each.name for each in graph.input}:
        raise ResizeError(f"the model has no input {name!r}; it has {', '.join(inputs)}")
    shapes: dict[str, Sequence[int | None]] = {}
    for name, info in inputs.items():
        declared, shape = declared_shape(info), given.get(name)
        if declared is None:
            rank = deduced_rank(graph, name) if shape is None else len(shape)
            if rank is None:
                raise ResizeError(
                    f"input {name!r} has no shape, and no op tells its rank; give its shape"
                )
            declared = [None] * rank
        if shape is not None and (not fits(shape, declared) or min(shape, default=0) < 0):
            raise ResizeError(f"input {name!r} is {show(declared)}, so it cannot be {show(shape)}")
        shapes[name] = declared if shape is None else list(map(int, shape))
    return shapes


def deduced_rank(graph: onnx.GraphProto, name: str) -> int | None:
    """The input's rank, as told by the first op behind it that takes only one rank."""
    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    constants = (n for n in graph.node if n.op_type == "Constant" and n.attribute)
    shapes |= {node.output[0]: node.attribute[0].t.dims for node in constants}
    alike = {name}
    for node in (node for node in graph.node if alike.intersection(node.input[:1])):
        options, others = attributes_of(node), [shapes.get(each) for each in node.input[1:]]
        if "kernel_shape" in options or "perm" in options:
            return len(options.get("perm") or [0, 0, *options["kernel_shape"]])
        if node.op_type in ("Conv", "ConvTranspose") and others[0] is not None:
            return len(others[0])
        if node.op_type in ("Resize", "Upsample") and "axes" not in options:
            return next((each[0] for each in others[::-1] if each and each[0]), None)
        if node.op_type in _KEEP_RANK:
            alike.add(node.output[0])
    return None
