"""The ONNX importer takes what onnxruntime takes, and blames the right node for the rest."""

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16
from torch.nn.functional import interpolate
from torch_mlir.extras.onnx_importer import ModelInfo, NodeImporter

import mlir_resize
from resize_tools.bench.peers.exporters import export_onnx
from support.arrays import random_array
from support.models import DYNAMIC_TARGETS, TARGETS, Function, assert_right, checked, onnx_text

X = random_array((1, 2, 10, 10), "float32")
CONSTANTS = {"double": np.float32([1, 1, 2, 2]), "unused": np.float32([])}


def graph(body, opset=19, shape="1,2,10,10", element="float", after="", **options):
    signature = f"main ({element}[{shape}] x) => ({element}[?,?,?,?] y)"
    return onnx_text(f"{signature} {{ {body} }} {after}", opset, **CONSTANTS | options)


OLD_OPSETS = {
    "7: lengths floor in f32": (
        7,
        'y = Upsample <mode = "linear", scales = [1.0, 1.0, 1.3, 1.9]> (x)',
    ),
    "9: attributes that became operands": (
        9,
        """a = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
        b = Slice <starts = [1], ends = [4], axes = [3]> (a)
        c = Pad <pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 0.5> (b)
        d = Clip <min = -0.25> (c)
        e = Unsqueeze <axes = [0]> (d)
        f = Squeeze <axes = [1]> (e)
        y = Upsample (f, double)""",
    ),
    "11: softmax flattens": (11, "a = Resize (x, unused, double) y = Softmax <axis = 1> (a)"),
}


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", OLD_OPSETS)
def test_old_opsets(name, target):
    opset, body = OLD_OPSETS[name]
    checked(graph(body, opset), [X], target)


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_hardmax_flattens_before_opset_13(target):
    checked(graph("a = Resize (x, unused, double) y = Hardmax <axis = 1> (a)", 11), [X], target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_local_function_with_the_name_of_an_op(target):
    function = """<domain: "mine", opset_import: ["": 19]>
        Upsample (image, scales) => (out) { out = Resize <mode = "cubic"> (image, , scales) }"""
    checked(graph("y = mine.Upsample (x, double)", after=function, domains=["mine"]), [X], target)


def test_a_constant_that_is_an_attribute_of_its_function():
    function = """<domain: "mine", opset_import: ["": 19]>
        Enlarge <by, gain: float = 3.0> (image) => (out) {
          scales = Constant <value_floats: floats = @by> ()
          factor = Constant <value_float: float = @gain> ()
          large = Resize (image, , scales)  out = Mul (large, factor) }"""
    body = "y = mine.Enlarge <by = [1.0, 1.0, 2.0, 3.0]> (x)"
    checked(graph(body, after=function, domains=["mine"]), [X])


@pytest.mark.parametrize("target", TARGETS)
def test_the_spelt_out_domain_and_lengths_of_minus_one(target):
    model = graph("y = Resize (x, , double)", shape="-1,2,-1,-1")
    model.opset_import[0].domain = "ai.onnx"
    checked(model, [X], target, shapes={"x": X.shape} if target == "tosa" else None)


@pytest.mark.parametrize("target", TARGETS)
def test_every_encoding_of_a_constant(target):
    model = graph(
        """scales = Constant <value_floats = [1.0, 1.0, 1.5, 2.0]> ()
        number = Constant <value_float = 3.0> ()
        factor = Cast <to = 10> (number)
        a = Mul (x, packed)  b = Add (a, sparse)  c = Mul (b, factor)  d = Where (mask, c, x)
        y = Resize (d, , scales)""",
        element="float16",
        mask=np.arange(10) % 3 > 0,
    )
    model.graph.initializer.append(helper.make_tensor("packed", TensorProto.FLOAT16, [1], [0.5]))
    values = numpy_helper.from_array(np.float16([2, 4]), "sparse")
    indices = numpy_helper.from_array(np.int64([1, 7]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [10]))
    checked(model, [np.round(X * 4).astype(np.float16)], target, allowed=0)


def test_run_time_sizes_that_contradict_the_type():
    model = onnx_text("main (float[2] x, int64[1] n) => (float[4] y) { y = Resize (x, , , n) }")
    with pytest.raises(mlir_resize.LoweringError, match="TOSA cannot check at run time"):
        mlir_resize.lower(mlir_resize.import_onnx(model), "tosa")
    for target in DYNAMIC_TARGETS:
        compiled = checked(model, [X[0, 0, 0, :2], np.int64([4])], target)
        with pytest.raises(mlir_resize.ResizeError, match="contradicts `sizes`"):
            compiled(X[0, 0, 0, :2], np.int64([6]))


def test_a_graph_with_a_name_that_iree_keeps():
    model = graph("y = Resize (x, , double)")
    model.graph.name = "__init"
    checked(model, [X])


def test_an_invalid_resize_gets_the_blame():
    model = graph("[culprit] a = Resize (x, , half) y = Relu (a)", half=np.float16([1, 1, 2, 2]))
    with pytest.raises(mlir_resize.ResizeError, match="Resize node 'culprit' is invalid"):
        mlir_resize.import_onnx(model)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda g: setattr(g.initializer[0], "raw_data", b"abc"), "tensor 'double'"),
        (lambda g: setattr(g.initializer[0], "data_type", 99), "no element type 99"),
        (lambda g: g.initializer[0].dims.append(-1), "negative length"),
        (lambda g: setattr(g.input[0].type.tensor_type, "elem_type", 99), "cannot import"),
        (lambda g: g.node.insert(0, helper.make_node("Constant", [], ["c"])), "one value"),
        (lambda g: setattr(g.node[0], "domain", "theirs"), "no opset 'theirs'"),
    ],
)
def test_a_damaged_model_is_an_error(damage, message):
    model = graph("y = Resize (x, , double)")
    damage(model.graph)
    with pytest.raises(mlir_resize.ResizeError, match=message):
        mlir_resize.import_onnx(model)


def test_large_weights_never_pass_through_onnxs_tools(tmp_path, monkeypatch):
    """Those serialise the model, which protobuf cannot do past 2 GiB."""
    weights = random_array((1, 2, 200, 200), "float32")
    model = graph(
        "a = Resize (x, , scales) y = Add (a, w)", w=weights, scales=np.float32([1, 1, 20, 20])
    )
    infer, sizes = onnx.shape_inference.infer_shapes, []

    def measured(given, *options):
        sizes.append(given.ByteSize())
        return infer(given, *options)

    monkeypatch.setattr(onnx.shape_inference, "infer_shapes", measured)
    checked(model, [X])
    assert 0 < max(sizes) < weights.nbytes / 10


SPELLINGS = {
    "nodes out of order": (19, "y = Add (b, a) b = Relu (a) a = Resize (x, , double)"),
    "a rank that inference misses": (
        13,
        """a = Resize (x, , double)  k = Identity (first)  b = Squeeze (a, k)
        m = Add (k, k)  y = Unsqueeze (b, m)""",
    ),
    "a scale for each group": (
        18,
        "a = Concat <axis = 1> (x, x)  b = Resize (a, , double)"
        "y = GroupNormalization <num_groups = 2> (b, pair, pair)",
    ),
    "a pad that crops": (13, "a = Resize (x, , double)  y = Pad (a, pads)"),
    "a softplus far from zero": (13, "a = Resize (x, , double) b = Mul (a, far) y = Softplus (b)"),
}


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
@pytest.mark.parametrize("name", SPELLINGS)
def test_what_onnxruntime_takes(name, target):
    constants = {"first": np.int64([0]), "pair": np.float32([1, 3]), "far": np.float32(64)}
    model = graph(
        SPELLINGS[name][1], SPELLINGS[name][0], pads=np.int64([0, 0, 1, -2] * 2), **constants
    )
    checked(model, [X], target)


def test_an_attribute_of_an_old_opset_is_read_by_a_bare_pass():
    model = graph("a = Resize (x, double)  y = Clip <min = 0.0, max = 0.5> (a)", 10)
    info = ModelInfo(onnx.shape_inference.infer_shapes(model))
    module = info.create_module(mlir_resize.create_context())
    NodeImporter.define_function(info.main_graph, module.operation).import_all()
    (outcome,) = mlir_resize.ConvertResizeToIreeCpu(fuse=True).run(module)
    assert outcome.fused == ("onnx.Clip",)
    assert_right(mlir_resize.compile_module(module), model, [X])


def test_a_squeeze_that_was_exported_as_an_if():
    module = Function(
        lambda x: interpolate(x.sum(1, keepdim=True) * x[:, :1], scale_factor=2.0).squeeze(1)
    )
    model = export_onnx(module, (torch.from_numpy(X),), False, 11, dict.fromkeys(range(4)))
    assert "If" in [node.op_type for node in model.graph.node]
    checked(model, [X], shapes={"x0": X.shape})
    with pytest.raises(mlir_resize.ResizeError, match=r"differ in rank.*give the input shapes"):
        mlir_resize.import_onnx(model)


@pytest.mark.parametrize(
    ("body", "opset", "message"),
    [
        ("y = Relu (a)  a = Relu (y)", 19, "depends on itself"),
        (
            "k = NonZero (x) n = Shape (k) a = Squeeze (x, n) y = Relu (a)",
            19,
            "unknown type or rank",
        ),
        ("y = Add <broadcast = 1, axis = 0> (x, one)", 6, "attributes of opset 6"),
    ],
)
def test_what_cannot_be_mended_names_its_cause(body, opset, message):
    with pytest.raises(mlir_resize.ResizeError, match=message):
        mlir_resize.import_onnx(graph(body, opset, one=np.float32([1])))


@pytest.mark.parametrize("blocked", [None, ["Resize"]])
def test_what_onnxruntimes_f16_converter_writes(examples, blocked):
    decoder = onnx.load(examples / "decoder.onnx")
    model = convert_float_to_float16(decoder, keep_io_types=True, op_block_list=blocked)
    checked(model, [random_array((1, 3, 32, 48), "float32")], allowed=5e-3)


def test_last_inputs_that_are_left_empty():
    model = onnx_text(
        "main (float[1,2,4,5] x) => (float[1,2,4,5] y) { a = Pad (x, pads) y = Conv (a, w) }",
        pads=np.int64([0, 0, 1, 1, 0, 0, 1, 1]),
        w=np.ones((2, 2, 3, 3), "f4"),
    )
    model.graph.node[0].input.extend(["", ""])
    model.graph.node[1].input.append("")
    x = random_array((1, 2, 4, 5), "float32")
    checked(model, [x], "linalg")

    # Upstream's importer keeps them, so there the pipeline has to drop them.
    info = ModelInfo(onnx.shape_inference.infer_shapes(model))
    module = info.create_module(mlir_resize.create_context())
    NodeImporter.define_function(info.main_graph, module.operation).import_all()
    assert "%none, %none)" in str(module)
    assert_right(mlir_resize.compile_module(module, "linalg"), model, [x])
