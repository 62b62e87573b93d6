"""Imports one ONNX op as a model of its own, or the body by which the standard defines it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch_mlir import ir

from mlir_resize.importers.foreign import failing_as
from mlir_resize.importers.onnx_model import import_onnx
from mlir_resize.runtime.signature import ArrayType
from mlir_resize.torch_ir.types import RankedType
from resize_core.elements import ELEMENTS
from resize_core.tables import Array

_DOMAIN = "standard"


@dataclass(frozen=True)
class Given:
    type: RankedType
    array: Array | None
    """The elements of a small constant, on which the body's shapes may depend."""


def import_node(
    op: str,
    opset: int,
    operands: Sequence[Given | None],
    attributes: Mapping[str, Any],
    used: Sequence[bool],
    by_its_body: bool,
) -> ir.Module:
    """Its function takes the operands that have no array, and gives the results that are `used`."""
    import onnx
    from onnx import helper, numpy_helper

    with failing_as(f"{op} of opset {opset}"):
        graph = onnx.GraphProto(name="main")
        node = graph.node.add(op_type=op, output=[f"y{n}" * each for n, each in enumerate(used)])
        schema: Any = onnx.defs.get_schema(op, opset) if onnx.defs.has(op, opset) else None
        known = schema.attributes if schema else {}
        for name, value in attributes.items():
            kind = known[name].type if name in known else None
            node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
        types = []
        for number, operand in enumerate(operands):
            node.input.append(name := f"x{number}" if operand else "")
            types.append(_type_of(operand) if operand else onnx.TypeProto())
            if operand and operand.array is None:
                graph.input.add(name=name, type=types[-1])
            elif operand and operand.array is not None:
                graph.initializer.append(numpy_helper.from_array(operand.array, name))
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output if name)
        functions = [_body(schema, node, types, opset)] if by_its_body else []
        # torch-mlir's importer drops the domain, and onnxruntime's is the only other that we read.
        node.domain = _DOMAIN if by_its_body else "" if schema else "com.microsoft"
        imports = [helper.make_opsetid(*each) for each in {node.domain: 1, "": opset}.items()]
        return import_onnx(helper.make_model(graph, opset_imports=imports, functions=functions))


def _body(schema: Any, node: Any, types: Sequence[Any], opset: int) -> Any:
    import onnx

    defaults = (own.default_value for own in schema.attributes.values() if own.default_value.type)
    given = {each.name for each in node.attribute}
    node.attribute.extend(each for each in defaults if each.name not in given)
    versions = schema.context_dependent_function_opset_versions or schema.function_opset_versions
    version = max(each for each in versions if each <= opset)
    if schema.has_context_dependent_function:
        context = node.SerializeToString(), [each.SerializeToString() for each in types]
        text = schema.get_context_dependent_function_with_opset_version(version, *context)
    else:
        text = schema.get_function_with_opset_version(version)
    body = onnx.FunctionProto.FromString(text)
    body.domain = _DOMAIN
    # A body lists all the op's results, but makes only those that the node has.
    pairs = [(x, own) for x, own in zip(node.output, body.output, strict=False) if x]
    node.output[:], body.output[:] = zip(*pairs, strict=True)
    del body.opset_import[:]
    body.opset_import.add(domain="", version=opset)
    return body


def _type_of(operand: Given) -> Any:
    from onnx import helper

    element = helper.np_dtype_to_tensor_dtype(ArrayType((), ELEMENTS[operand.type.element]).dtype)
    return helper.make_tensor_type_proto(element, operand.type.shape)
