"""The frameworks that `--check` compares with."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlir_resize.importers.foreign import require
from mlir_resize.runtime.arrays import as_array, to_torch
from resize_core.tables import Array
from resize_tools.run import slack

_MOST_INLINED = 1024


@dataclass(frozen=True)
class Oracle:
    name: str
    outputs: Callable[[Sequence[Array]], Sequence[Array]]
    value: Callable[[str, Sequence[Array]], Array]
    """Computes any value of the graph, by its name."""
    slacks: Sequence[slack.Slack]
    """How far rounding may move each output."""


def of_onnx(path: str, input_names: Sequence[str]) -> Oracle:
    from mlir_resize.importers import onnx_files
    from resize_tools.run.unsigned_products import make_products_unsigned

    onnxruntime = require("onnxruntime", "check")
    onnxruntime.set_default_logger_severity(4)
    model, mapped = onnx_files.load_graph(path), dict[str, Array]()
    weights = {tensor.name for tensor in model.graph.initializer}
    for tensor in onnx_files.external_tensors(model):
        # A model cannot hold 2 GiB, but onnxruntime needs small operands, such as scales, in it.
        if tensor.name in weights and math.prod(tensor.dims) > _MOST_INLINED:
            location = next(each.value for each in tensor.external_data if each.key == "location")
            if location not in mapped:
                mapped[location] = np.memmap(onnx_files.file_of(tensor, path), np.uint8, "c")
        else:
            onnx_files.load_data(tensor, path)
    results = [output.name for output in model.graph.output]
    slacks = slack.of_onnx(model.graph)
    make_products_unsigned(model)

    def run(names: list[str], arrays: Sequence[Array]) -> Any:
        options = onnxruntime.SessionOptions()
        # Its optimiser swaps quantised patterns for integer kernels, which round in other ways.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if mapped:
            buffers = list(mapped.values())
            options.add_external_initializers_from_files_in_memory(
                list(mapped), buffers, list(map(len, buffers))
            )
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return session.run(names, dict(zip(input_names, arrays, strict=True)))

    def value(name: str, arrays: Sequence[Array]) -> Array:
        if name not in [output.name for output in model.graph.output]:
            model.graph.output.add(name=name)
        return np.asarray(run([name], arrays)[0])

    outputs = [slacks.get(name, slack.Slack()) for name in results]
    return Oracle("onnxruntime", lambda arrays: run(results, arrays), value, outputs)


def of_program(program: Any) -> Oracle:
    torch = require("torch", "torch")
    module = program.module(check_guards=False)
    results = [node.name for node in module.graph.output_node().args[0] if hasattr(node, "name")]

    def values(names: Sequence[str], arrays: Sequence[Array]) -> list[Array]:
        # The model may change its inputs.
        tensors = (to_torch(array.copy()) for array in arrays)
        examples = [node.meta["val"] for node in module.graph.find_nodes(op="placeholder")]
        inputs = [next(tensors) if torch.is_tensor(each) else each for each in examples]
        interpreter = torch.fx.Interpreter(module, garbage_collect_values=False)
        with torch.no_grad():
            interpreter.run(*inputs, enable_io_processing=False)
        found = {node.name: value for node, value in interpreter.env.items()}
        # Of an op with several results, such as topk, the first stands for it.
        return [
            as_array(x[0] if isinstance(x := found[name], tuple | list) else x) for name in names
        ]

    slacks = slack.of_fx(module.graph)
    return Oracle(
        "PyTorch",
        lambda arrays: values(results, arrays),
        lambda name, arrays: values([name], arrays)[0],
        [slacks[name] for name in results],
    )
