"""One ONNX Resize or Upsample node."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

from mlir_resize import import_onnx
from support.arrays import dtype_of, is_float, random_array

onnxruntime.set_default_logger_severity(4)
NO_KERNEL = ort_errors.Fail, ort_errors.NotImplemented, ort_errors.InvalidArgument


def run_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [each.name for each in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def tensor_info(name, dtype, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def make_model(nodes, inputs, outputs, constants=None, opset=19, name="main"):
    tensors = [numpy_helper.from_array(array, key) for key, array in (constants or {}).items()]
    graph = helper.make_graph(nodes, name, inputs, outputs, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def as_function(model, name):
    """The model's function, under another name, with its constants inline."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    model.graph.name = name
    for tensor in model.graph.initializer:
        array = numpy_helper.to_array(tensor)
        tensor.CopyFrom(
            helper.make_tensor(tensor.name, tensor.data_type, array.shape, array.ravel())
        )
    module = import_onnx(model)
    return str(module.body.operations[0])


@dataclass(frozen=True)
class OnnxCase:
    shape: tuple
    attributes: dict = field(default_factory=dict)
    scales: tuple | None = None
    sizes: tuple | None = None
    roi: tuple | None = None
    dtype: str = "float32"
    opset: int = 19
    op: str = "Resize"
    dynamic: tuple = ()
    runtime_operands: bool = False

    @property
    def mode(self):
        return self.attributes.get("mode", "nearest")

    @property
    def copies(self):
        return self.mode == "nearest"

    def operands(self):
        kinds = {"roi": np.float32, "scales": np.float32, "sizes": np.int64}
        given = {k: np.array(getattr(self, k), t) for k, t in kinds.items() if getattr(self, k)}
        if self.opset in (11, 12):
            return {"roi": np.zeros(0, "f4"), "scales": np.zeros(0, "f4")} | given
        return {} if self.opset < 9 else given

    def inputs(self):
        operands = self.operands().values() if self.runtime_operands else ()
        return [random_array(self.shape, self.dtype), *operands]

    @cached_property
    def model(self):
        operands = self.operands()
        order = ["scales"][: self.opset >= 9] if self.opset < 11 else ["roi", "scales", "sizes"]
        names = [name if name in operands else "" for name in order]
        # An unused last operand may be left out or left empty. One opset covers the second way.
        names = names[:-1] if names[-1:] == [""] and self.opset != 13 else names
        attributes = self.attributes | ({"scales": self.scales} if self.opset < 9 else {})
        node = helper.make_node(self.op, ["x", *names], ["y"], **attributes)
        dtype = dtype_of(self.dtype)
        shape = [f"d{d}" if d in self.dynamic else length for d, length in enumerate(self.shape)]
        inputs = [tensor_info("x", dtype, shape)]
        if self.runtime_operands:
            inputs += [tensor_info(name, a.dtype, a.shape) for name, a in operands.items()]
        outputs = [tensor_info("y", dtype, [None] * len(shape))]
        constants = {} if self.runtime_operands else operands
        return make_model([node], inputs, outputs, constants, self.opset)

    def function(self, name):
        return as_function(self.model, name)

    def expected(self, x, *_):
        """onnxruntime in f32, since it lacks most other types and truncates integers."""
        if self.dtype == "float64":
            return self.second_opinion(x)
        if self.dtype == "uint8" and self.attributes.get("antialias"):
            return self._run(x)
        result = replace(self, dtype="float32")._run(x.astype(np.float32))
        if not is_float(self.dtype) and self.dtype != "bool":
            limits = np.iinfo(self.dtype)
            result = np.clip(np.floor(result.astype(np.float64) + 0.5), limits.min, limits.max)
        return result.astype(x.dtype)

    def second_opinion(self, x):
        model = replace(self, runtime_operands=False).model
        return ReferenceEvaluator(model).run(None, {"x": x})[0]

    def _run(self, x):
        attributes = dict(self.attributes)
        axes = [axis % x.ndim for axis in attributes.get("axes", range(x.ndim))]
        fixed = replace(self, attributes=attributes, dynamic=(), runtime_operands=False)
        # Its channels-last cubic and antialiasing misread the roi, and skip axes of equal length.
        by_axis = dict(
            zip(axes, self.scales or np.divide(self.sizes, np.take(x.shape, axes)), strict=True)
        )
        is_nhwc = x.ndim == 4 and 1 in by_axis and by_axis.get(3, 1) == 1
        is_nhwc = is_nhwc and (by_axis[1] != 1 or len(axes) == 2)
        if is_nhwc and (self.mode == "cubic" or attributes.get("antialias")):
            attributes["axes"] = [(0, 2, 3, 1)[axis] for axis in axes]
            x = x.transpose(0, 3, 1, 2).copy()
            return (
                replace(fixed, shape=x.shape, opset=max(self.opset, 18))
                ._run(x)
                .transpose(0, 2, 3, 1)
            )
        if "axes" in attributes:
            # It misreads negative axes under an aspect policy.
            attributes["axes"] = axes
        model = fixed.model
        model.graph.output[0].type.tensor_type.ClearField("shape")
        return run_onnxruntime(model, [x])[0]
