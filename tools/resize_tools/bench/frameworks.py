"""One workload as each library spells it. Every call writes into memory that it has already."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from torch_mlir import ir

from mlir_resize import import_onnx, import_torch
from resize_core.tables import Array
from resize_tools.bench.workloads import Workload, allocate
from resize_tools.run.oracles import to_torch


class Unsupported(Exception):
    """A library cannot run a workload."""


@dataclass(frozen=True)
class Contender:
    run: Callable[[], object]
    result: Callable[[], Array]


def onnx_model(work: Workload) -> onnx.ModelProto:
    mode = next(name for name in ("nearest", "linear", "cubic") if name in work.mode)
    attributes: dict[str, Any] = {"mode": mode}
    if mode == "nearest":
        attributes |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    if work.align_corners:
        attributes["coordinate_transformation_mode"] = "align_corners"
    if work.antialias:
        attributes |= {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
    if work.by_scale or 0 in work.dynamic_dims:
        inputs, operand = ["x", "", "c"], np.divide(work.out_shape, work.shape, dtype=np.float32)
    else:
        inputs, operand = ["x", "", "", "c"], np.array(work.out_shape)
    open_outputs = work.dynamic_dims if len(inputs) == 3 else ()
    x, y = (
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(work.numpy_dtype),
            [None if d in dynamic else length for d, length in enumerate(shape)],
        )
        for name, shape, dynamic in [
            ("x", work.shape, work.dynamic_dims),
            ("y", work.out_shape, open_outputs),
        ]
    )
    node = helper.make_node("Resize", inputs, ["y"], **attributes)
    graph = helper.make_graph([node], "main", [x], [y], [numpy_helper.from_array(operand, "c")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=10)


def mlir_module(work: Workload, x: Array) -> ir.Module:
    if not work.backward:
        return import_onnx(onnx_model(work))
    op, arguments = _aten_call(work)
    module = torch.nn.Module()
    module.forward = lambda gradient: op.default(gradient, *arguments)
    return import_torch(module, to_torch(x))


def _aten_call(work: Workload) -> tuple[Any, list[Any]]:
    name = f"upsample_{work.mode}{len(work.size)}d"
    name = (f"_{name}_aa" if work.antialias else name) + "_backward" * work.backward
    aligned = [] if work.mode == "nearest" else [work.align_corners]
    return getattr(torch.ops.aten, name), [work.size, *[work.shape] * work.backward, *aligned]


def pytorch(work: Workload, x: Array) -> Contender:
    op, arguments = _aten_call(work)
    y = allocate(work.shape if work.backward else work.out_shape, x.dtype)
    source, target = (to_torch(a).movedim(-1 if work.channels_last else 1, 1) for a in (x, y))
    overload = "grad_input" if work.backward else "out"
    call = getattr(op, overload)
    return _writing_to(y, lambda: call(source, *arguments, **{overload: target}))


def reference(work: Workload, x: Array) -> Array:
    """What the ONNX op gives. That is PyTorch's result, but for ties and for one rounding."""
    if work.mode == "nearest" and not work.backward and work.dtype != "bfloat16":
        return ort(work, x, threads=1).result()
    if work.dtype == "uint8" and not work.antialias:
        wide = pytorch(work, x.astype(np.float32)).result()
        rounded: Array = np.floor(wide + 0.5).clip(0, 255).astype(np.uint8)
        return rounded
    return pytorch(work, x).result()


def ort(work: Workload, x: Array, threads: int) -> Contender:
    if work.backward or work.dtype == "bfloat16":
        raise Unsupported
    model = onnx_model(work)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    y = allocate(work.out_shape, x.dtype)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_ortvalue_output("y", output := onnxruntime.OrtValue.ortvalue_from_numpy(y))
    return _writing_to(y, lambda: (session.run_with_iobinding(binding), output))


def opencv(work: Workload, x: Array) -> Contender:
    lacks_mode = work.antialias or work.align_corners or work.backward or len(work.size) > 2
    if lacks_mode or work.dtype not in ("float32", "uint8"):
        raise Unsupported
    modes = {"nearest": cv2.INTER_NEAREST, "bicubic": cv2.INTER_CUBIC}
    mode = modes.get(work.mode, cv2.INTER_LINEAR)
    y = allocate(work.out_shape, x.dtype)
    sources, targets = (a.reshape(-1, *a.shape[-2 - work.channels_last :]) for a in (x, y))
    planes, size = list(zip(sources, targets, strict=True)), targets.shape[2:0:-1]

    def run() -> None:
        for source, target in planes:
            cv2.resize(source, size, target, interpolation=mode)

    return _writing_to(y, run)


def floors(x: Array, y: Array) -> dict[str, Callable[[], object]]:
    """Reads the input once and writes the output once, in each library's fastest way."""
    source, target = (a.reshape(-1).view(np.uint8) for a in (x, allocate(y.shape, y.dtype)))
    words = [torch.from_numpy(a[: len(a) // 4 * 4].view(np.int32)) for a in (source, target)]

    def by_numpy() -> None:
        source.max()
        target.fill(0)

    return {"numpy": by_numpy, "torch": lambda: (words[0].max(), words[1].fill_(1))}


def _writing_to(y: Array, run: Callable[[], object]) -> Contender:
    def result() -> Array:
        run()
        return y

    return Contender(run, result)
