"""Keeps onnxruntime's products of bytes exact, so that it can serve as an oracle.

On x86 without VNNI, onnxruntime adds pairs of uint8 × int8 products in 16 bits, which saturate.
Its own remedy, `session.x64quantprecision`, works only with graph optimisations, and leaves
int8 × int8 without a kernel. Adding 128 to the signed factor and to its zero point changes no
result, and selects the exact uint8 × uint8 kernel.
"""

import onnx
from onnx import NodeProto, TensorProto, helper

# Each op's two factors, as the operand positions of the values and of their zero point.
_FACTORS = {
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QGemm"), ((0, 2), (3, 5))),
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), ((0, 2), (1, 3))),
}


def make_products_unsigned(model: onnx.ModelProto) -> None:
    """Rewrites each product of a signed and an unsigned factor in the main graph."""
    graph = model.graph
    if not any(node.op_type in _FACTORS for node in graph.node):
        return
    inferred = onnx.shape_inference.infer_shapes(model).graph
    values = *inferred.input, *inferred.value_info, *inferred.output
    types = {value.name: value.type.tensor_type.elem_type for value in values}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        for position in _signed_operands(node, types):
            node.input.extend([""] * (position + 1 - len(node.input)))
            unsigned = f"{node.output[0]}/unsigned operand {position}"
            nodes += _plus_128(node.input[position], unsigned)
            node.input[position] = unsigned
        nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)


def _signed_operands(node: NodeProto, types: dict[str, int]) -> tuple[int, ...]:
    """The positions of the signed factor and its zero point, if the other factor is unsigned."""
    # Inference stops at onnxruntime's own ops, but a zero point has the type of its factor.
    factors = {
        types.get(name): positions
        for positions in _FACTORS.get(node.op_type, ())
        for position, name in enumerate(node.input)
        if position in positions
    }
    return factors.get(TensorProto.INT8, ()) if TensorProto.UINT8 in factors else ()


def _plus_128(signed: str, unsigned: str) -> list[NodeProto]:
    """An omitted zero point, which has no name, counts as 0."""
    wide, offset, total = (f"{unsigned}/{part}" for part in ("wide", "offset", "total"))
    constant = helper.make_tensor(offset, TensorProto.INT32, [], [128])
    nodes = [helper.make_node("Constant", [], [offset if signed else total], value=constant)]
    if signed:
        nodes.append(helper.make_node("Cast", [signed], [wide], to=TensorProto.INT32))
        nodes.append(helper.make_node("Add", [wide, offset], [total]))
    return [*nodes, helper.make_node("Cast", [total], [unsigned], to=TensorProto.UINT8)]
