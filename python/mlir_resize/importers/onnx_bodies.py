"""Imports the body by which ONNX's standard defines an op, for operands of given types."""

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
class Operand:
    type: RankedType
    array: Array | None
    """The elements of a small constant, on which the body's shapes may depend."""


def import_body(
    op: str,
    opset: int,
    operands: Sequence[Operand | None],
    attributes: Mapping[str, Any],
    used: Sequence[bool],
) -> ir.Module:
    """Its function takes the operands that have no array, and gives the results that are `used`."""
    import onnx
    from onnx import helper, numpy_helper

    with failing_as(f"{op} of opset {opset}"):
        schema: Any = onnx.defs.get_schema(op, opset)
        graph = onnx.GraphProto(name="main")
        node = graph.node.add(op_type=op, output=[f"y{n}" * each for n, each in enumerate(used)])
        for name, own in schema.attributes.items():
            if name in attributes:
                node.attribute.append(
                    helper.make_attribute(name, attributes[name], attr_type=own.type)
                )
            elif own.default_value.type:
                node.attribute.append(own.default_value)
        types = []
        for number, operand in enumerate(operands):
            node.input.append(name := f"x{number}" if operand else "")
            types.append(_type_of(operand) if operand else onnx.TypeProto())
            if operand and operand.array is None:
                graph.input.add(name=name, type=types[-1])
            elif operand and operand.array is not None:
                graph.initializer.append(numpy_helper.from_array(operand.array, name))
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output if name)
        versions = (
            schema.context_dependent_function_opset_versions or schema.function_opset_versions
        )
        version = max(each for each in versions if each <= opset)
        if schema.has_context_dependent_function:
            given = node.SerializeToString(), [each.SerializeToString() for each in types]
            text = schema.get_context_dependent_function_with_opset_version(version, *given)
        else:
            text = schema.get_function_with_opset_version(version)
        body = onnx.FunctionProto.FromString(text)
        body.domain = node.domain = _DOMAIN
        del body.opset_import[:]
        body.opset_import.add(domain="", version=opset)
        imports = [*body.opset_import, helper.make_opsetid(_DOMAIN, 1)]
        return import_onnx(helper.make_model(graph, opset_imports=imports, functions=[body]))


def _type_of(operand: Operand) -> Any:
    from onnx import helper

    element = helper.np_dtype_to_tensor_dtype(ArrayType((), ELEMENTS[operand.type.element]).dtype)
    return helper.make_tensor_type_proto(element, operand.type.shape)
