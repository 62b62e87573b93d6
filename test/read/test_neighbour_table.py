"""Each row of the reader's table against its op's schema, and what the reader does not know."""

import numpy as np
import onnx
import pytest
import torch
from onnx import helper
from torch.nn.functional import interpolate
from torch_mlir.extras.onnx_importer import ModelInfo, NodeImporter

import mlir_resize
from mlir_resize.read import aten_ops, onnx_ops
from mlir_resize.read.table import Schema
from mlir_resize.torch_ir import attributes
from support.models import Function, onnx_text
from support.probes import torch_op

pytestmark = pytest.mark.quick

DECODERS = {
    "FLOAT": [attributes.real],
    "INT": [attributes.integer, attributes.flag],
    "INTS": [attributes.integers],
    "STRING": [attributes.text],
}


# torchvision's op has a schema only where that package is installed.
@pytest.mark.parametrize("key", sorted(aten_ops.ROWS.keys() - {"torchvision.roi_align"}))
def test_an_aten_row_names_the_arguments_of_its_schema(key):
    row, arguments = Schema.of(aten_ops.ROWS[key]), torch_op(key)._schema.arguments
    assert list(row.operands) == [each.name for each in arguments]
    assert not (row.attributes or row.is_variadic)


@pytest.mark.parametrize("key", onnx_ops.ROWS)
def test_an_onnx_row_has_the_inputs_and_attributes_of_every_opset_that_it_covers(key):
    rows = onnx_ops.ROWS[key]
    for opset in range(min(rows), onnx.defs.onnx_opset_version() + 1):
        row = Schema.of(rows[max(since for since in rows if since <= opset)])
        schema = onnx.defs.get_schema(key.removeprefix("onnx."), opset)
        assert len(row.operands) == len(schema.inputs), opset
        assert row.is_variadic == (schema.inputs[-1].option.name == "Variadic"), opset
        assert row.attributes.keys() == schema.attributes.keys(), opset
        for name, theirs in schema.attributes.items():
            assert onnx_ops.DECODERS[name] in DECODERS[theirs.type.name]
            default = row.attributes[name].default
            if not theirs.default_value.name:
                assert default in (None, ()), (name, opset)
            elif isinstance(value := helper.get_attribute_value(theirs.default_value), bytes):
                assert default == value.decode(), (name, opset)
            else:
                assert np.float32(default) == value, (name, opset)


def outcome_of(module):
    (outcome,) = mlir_resize.ConvertResizeToIreeCpu(fuse=True).run(module)
    return outcome


def as_written(tail, opset):
    """Without our importer, which would bring the opset up to date."""
    resize = "Resize (x, s)" if opset == 10 else "Resize (x, r, s)"
    text = f"main (float[1,2,4,9] x) => (float[1,2,8,18] y) {{ a = {resize} {tail} }}"
    model = onnx_text(text, opset, s=np.float32([1, 1, 2, 2]), r=np.float32([]))
    info = ModelInfo(onnx.shape_inference.infer_shapes(model))
    module = info.create_module(mlir_resize.create_context())
    NodeImporter.define_function(info.main_graph, module.operation).import_all()
    return module


@pytest.mark.parametrize(
    ("tail", "opset", "reason"),
    [
        ("y = Clip <min = 0.0> (a)", 13, "onnx.Clip: unknown attribute `min`"),
        ("y = Relu <leak = 0.5> (a)", 19, "onnx.Relu: unknown attribute `leak`"),
        ('y = Elu <alpha = "one"> (a)', 19, "`alpha` must be a float"),
        ("y = Relu (a, a)", 19, "it has 2 operands, where 1 are known"),
        ("y = HardSwish (a)", 13, "it is not known in opset 13"),
        ("y = Softmax <axis = 1> (a)", 11, "before opset 13"),
    ],
)
def test_an_onnx_op_that_is_not_understood_stays_and_says_why(tail, opset, reason):
    outcome = outcome_of(as_written(tail, opset))
    assert outcome.fused == ()
    assert reason in outcome.declined[0]


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (lambda y: y.view(torch.int32), "aten.view.dtype: this overload is not known"),
        (lambda y: y.div(2, rounding_mode="floor"), "_mode: this overload is not known"),
        (lambda y: y.round(decimals=1), "aten.round.decimals: this overload is not known"),
        (lambda y: y.max(), "aten.max: this overload is not known"),
        (lambda y: y.argmax(), "does not reduce exactly one axis"),
        (lambda y: y.argmax(1) < 2**31, "no si64 for the number 2147483648"),
    ],
)
def test_an_aten_op_that_is_not_understood_stays_and_says_why(after, reason):
    model = Function(lambda x: after(interpolate(x, scale_factor=2.0)))
    outcome = outcome_of(mlir_resize.import_torch(model, torch.ones(1, 2, 4, 9)))
    assert reason in outcome.declined[0]
