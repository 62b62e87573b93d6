"""One workload as each library spells it. Every call writes into memory that it has already."""

from typing import Any

import cv2
import cykooz_resizer as fir
import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch_mlir import ir

from mlir_resize import import_onnx, import_torch
from mlir_resize.runtime.arrays import to_torch
from resize_core.tables import Array
from resize_tools.bench.peers import runtimes
from resize_tools.bench.peers.runtimes import Contender, Unsupported, writing_to
from resize_tools.bench.workloads.resizes import Workload, allocate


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
    if not (work.backward or work.mode == "area"):
        return import_onnx(onnx_model(work))
    op, arguments = _aten_call(work)
    module = torch.nn.Module()
    module.forward = lambda gradient: op.default(gradient, *arguments)
    dynamic = dict.fromkeys(work.dynamic_dims, torch.export.Dim.AUTO)
    return import_torch(module, to_torch(x), dynamic_shapes=(dynamic,))


def _aten_call(work: Workload) -> tuple[Any, list[Any]]:
    if work.mode == "area":
        return getattr(torch.ops.aten, f"adaptive_avg_pool{len(work.size)}d"), [work.size]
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
    return writing_to(y, lambda: call(source, *arguments, **{overload: target}))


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
    return runtimes.onnxruntime(_portable(work), [x], allocate(work.out_shape, x.dtype), threads)


def openvino(work: Workload, x: Array, threads: int) -> Contender:
    return runtimes.openvino(_portable(work), [x], threads)


def _portable(work: Workload) -> onnx.ModelProto:
    if work.backward or work.mode == "area":
        raise Unsupported("no such op")
    if work.dtype == "bfloat16":
        raise Unsupported("no such type")
    return onnx_model(work)


def opencv(work: Workload, x: Array) -> Contender:
    lacks_mode = work.antialias or work.align_corners or work.backward or len(work.size) > 2
    _check_image(work, lacks_mode)
    modes = {"nearest": cv2.INTER_NEAREST, "bicubic": cv2.INTER_CUBIC, "area": cv2.INTER_AREA}
    mode = modes.get(work.mode, cv2.INTER_LINEAR)
    y = allocate(work.out_shape, x.dtype)
    sources, targets = _images(work, x), _images(work, y)
    planes, size = list(zip(sources, targets, strict=True)), targets.shape[2:0:-1]

    def run() -> None:
        for source, target in planes:
            cv2.resize(source, size, target, interpolation=mode)

    return writing_to(y, run)


def fast_image_resize(work: Workload, x: Array, threads: int) -> Contender:
    filters = {"bilinear": fir.FilterType.bilinear, "bicubic": fir.FilterType.catmull_rom}
    shrinks = any(work.out_shape[axis] < work.shape[axis] for axis in work.axes)
    # It always antialiases, and its cubic is PyTorch's antialiased one.
    differs = not work.antialias and (shrinks or work.mode == "bicubic")
    lacks_mode = work.align_corners or work.backward or len(work.size) != 2
    _check_image(work, differs or lacks_mode or work.mode not in filters)
    channels = work.shape[-1] if work.channels_last else 1
    if channels > 4:
        raise Unsupported("no such type")
    name = ("U8" if work.dtype == "uint8" else "F32") + f"x{channels}" * (channels > 1)
    pixel, resizer = fir.PixelType[name], fir.Resizer()
    pairs = [
        (fir.ImageData(*a.shape[1::-1], pixel, a.tobytes()), fir.ImageData(*work.size[::-1], pixel))
        for a in _images(work, x)
    ]
    options = fir.ResizeOptions(
        fir.ResizeAlg.convolution(filters[work.mode]),
        use_alpha=False,
        thread_pool=fir.ResizerThreadPool(threads),
    )

    def run() -> None:
        for source, target in pairs:
            resizer.resize(source, target, options)

    def result() -> Array:
        run()
        data = b"".join(target.get_buffer() for _, target in pairs)
        return np.frombuffer(data, x.dtype).reshape(work.out_shape)

    return Contender(run, result)


def _check_image(work: Workload, lacks_mode: bool) -> None:
    if lacks_mode:
        raise Unsupported("no such mode")
    if work.dtype not in ("float32", "uint8"):
        raise Unsupported("no such type")


def _images(work: Workload, array: Array) -> Array:
    return array.reshape(-1, *array.shape[-2 - work.channels_last :])
