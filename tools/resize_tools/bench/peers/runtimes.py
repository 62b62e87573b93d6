"""The runtimes that take any ONNX model. Each writes into memory that it has already."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import onnx
import onnxruntime as ort

from resize_core.tables import Array

# Importing OpenVINO's converter, which its package does unasked, would send telemetry.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402


class Unsupported(Exception):
    """A library cannot run a workload. The message says why, in a few words."""


@dataclass(frozen=True)
class Contender:
    run: Callable[[], object]
    result: Callable[[], Array]


Makers = dict[str, Callable[[], Contender]]


def writing_to(y: Array, run: Callable[[], object]) -> Contender:
    def result() -> Array:
        run()
        return y

    return Contender(run, result)


def _session(model: onnx.ModelProto, threads: int, optimises: bool = True) -> Any:
    options = ort.SessionOptions()
    if not optimises:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return ort.InferenceSession(model.SerializeToString(), options)


def whole_call(
    model: onnx.ModelProto, inputs: Sequence[Array], threads: int, optimises: bool = True
) -> Contender:
    """onnxruntime as its users call it, with every output in memory from its own arena."""
    session = _session(model, threads, optimises)
    names = [each.name for each in session.get_inputs()]
    run = partial(session.run, None, dict(zip(names, inputs, strict=True)))
    return Contender(run, lambda: run()[0])


def onnxruntime(
    model: onnx.ModelProto, inputs: Sequence[Array], y: Array, threads: int
) -> Contender:
    session = _session(model, threads)
    binding, output = session.io_binding(), ort.OrtValue.ortvalue_from_numpy(y)
    for info, x in zip(session.get_inputs(), inputs, strict=True):
        binding.bind_cpu_input(info.name, x)
    binding.bind_ortvalue_output(session.get_outputs()[0].name, output)
    return writing_to(y, lambda: (session.run_with_iobinding(binding), output))


def openvino(model: onnx.ModelProto, inputs: Sequence[Array], threads: int) -> Contender:
    core = ov.Core()
    options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    try:
        compiled = core.compile_model(core.read_model(model.SerializeToString()), "CPU", options)
    except RuntimeError:
        raise Unsupported("fails") from None
    request = compiled.create_infer_request()
    for number, x in enumerate(inputs):
        request.set_input_tensor(number, ov.Tensor(x, shared_memory=True))
    # It keeps its own output, since it writes past the end of one that is given to it.
    run = partial(request.infer, share_outputs=True)
    return Contender(run, lambda: run()[0])
