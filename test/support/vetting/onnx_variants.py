"""One ONNX test as several trials: with a static, a dynamic and an f16 input, and as written."""

from functools import partial

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import mlir_resize
from support.onnx_node import run_onnxruntime
from support.vetting.runs import Run
from support.vetting.trials import Trial

VARIANTS = ("static", "dynamic", "f16", "variable")
"""In the first three, the first input is variable and the others are constants."""


def trials_of(op, name, model, arrays, expected=None, variants=VARIANTS):
    """Without `expected`, onnxruntime says what is right."""
    prepare = partial(prepared, model, arrays, expected)
    return [Trial(f"onnx.{op}", name, each, partial(prepare, each)) for each in variants]


def prepared(model, arrays, expected, variant):
    model = onnx.ModelProto.FromString(model.SerializeToString())
    if variant == "variable" and len(arrays) < 2:
        return None
    if variant == "f16":
        if (narrowed := _in_f16(model, arrays, expected)) is None:
            return None
        arrays, expected = narrowed
    expected = _outputs(model, arrays) if expected is None else expected
    for info, array in zip(model.graph.output, expected, strict=True):
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        info.type.CopyFrom(helper.make_tensor_type_proto(element, array.shape))
    if variant != "variable":
        for info, array in zip(model.graph.input[1:], arrays[1:], strict=True):
            model.graph.initializer.append(numpy_helper.from_array(array, info.name))
        del model.graph.input[1:]
        arrays = arrays[:1]
    if variant == "dynamic":
        for info in (*model.graph.input, *model.graph.output):
            for axis, length in enumerate(info.type.tensor_type.shape.dim):
                length.dim_param = f"{info.name}.{axis}"
    return partial(mlir_resize.import_onnx, model), [Run(arrays, expected)]


def _outputs(model, arrays):
    """onnxruntime lacks some ops, types and opsets. The standard's reference has them all."""
    try:
        return run_onnxruntime(model, arrays)
    except Exception:
        return _by_reference(model, arrays)


def _by_reference(model, arrays):
    feeds = {info.name: x for info, x in zip(model.graph.input, arrays, strict=True)}
    return list(map(np.asarray, ReferenceEvaluator(model).run(None, feeds)))


def _agree(a, b):
    """A test whose results are all tiny is about just those digits."""
    a, b = a.astype(float), b.astype(float)
    least = 1e-3 * min(np.nanmax(abs(b), initial=0) or 1, 1)
    return a.shape == b.shape and np.allclose(a, b, 1e-2, least, True)


def _in_f16(model, arrays, expected):
    """Changes `model`. Gives its inputs, and the outputs that f32 makes of them, rounded once."""
    if not arrays or arrays[0].dtype != np.float32:
        return None

    def narrow(x):
        return x.astype(np.float16) if x.dtype == np.float32 else x

    wide = onnx.ModelProto.FromString(model.SerializeToString())
    oracle = _outputs
    if expected is not None and not all(map(_agree, _outputs(wide, arrays), expected)):
        # onnxruntime fails the standard's own test, so only the standard's reference can judge.
        oracle = _by_reference
    largest = np.finfo(np.float16).max
    is_finite = [x.dtype == np.float32 and np.isfinite(x).all() for x in arrays]
    pairs = zip(arrays, is_finite, strict=True)
    arrays = [narrow(np.clip(x, -largest, largest) if clips else x) for x, clips in pairs]
    inputs = [
        x.astype(np.float32) if info.type.tensor_type.elem_type == TensorProto.FLOAT else x
        for info, x in zip(model.graph.input, arrays, strict=True)
    ]
    for info in (*model.graph.input, *model.graph.output):
        if info.type.tensor_type.elem_type == TensorProto.FLOAT:
            info.type.tensor_type.elem_type = TensorProto.FLOAT16
    try:
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError:
        return None
    return arrays, list(map(narrow, oracle(wide, inputs)))
