"""The `torch.compile` backend `mlir_resize`, which PyTorch finds through an entry point.

AOTAutograd sees to mutation, aliasing, randomness and gradients, and hands over graphs that only
compute. Of each, IREE gets the resizes and what fuses or moves with them. PyTorch runs the rest.
"""

import copy
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from functorch.compile import make_boxed_func
from iree.runtime._binding import disable_leak_checker
from torch._dynamo.backends.common import aot_autograd
from torch.fx._lazy_graph_module import _LazyGraphModule
from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
from torch.fx.passes.operator_support import create_op_support
from torch.fx.passes.utils.fuser_utils import fuse_by_partitions

from mlir_resize.api import compile_module
from mlir_resize.dynamo import layouts, order, selection, tracing
from mlir_resize.dynamo.freezing import Frozen
from mlir_resize.dynamo.parts import CompiledPart, Part
from mlir_resize.outcome import ResizeError, ResizeWarning
from mlir_resize.runtime.threads import MOST_THREADS


def backend(
    graph: Any, examples: Sequence[Any], options: Mapping[str, Any] | None = None, mode: str = ""
) -> Any:
    """`options` but for `freezing` go to `compile_module`. Each `mode` is about Inductor alone."""
    given = {"threads": min(torch.get_num_threads(), MOST_THREADS)} | dict(options or {})
    compiler = partial(_compile, options=given)
    inference = partial(_freeze, options=given) if given.pop("freezing", False) else compiler
    # PyTorch never frees compiled code, which IREE's bindings would report at exit as a leak.
    disable_leak_checker()
    with tracing.resizes_kept_whole():
        compilers = {"fw_compiler": compiler, "bw_compiler": compiler}
        return aot_autograd(**compilers, inference_compiler=inference)(graph, examples)


def _freeze(graph: Any, examples: Sequence[Any], options: Mapping[str, Any]) -> Any:
    def otherwise() -> Any:
        boxed = _compile(torch.fx.GraphModule(graph, copy.deepcopy(graph.graph)), examples, options)
        return lambda *given: boxed(list(given))

    return make_boxed_func(Frozen(graph, options, otherwise).__call__)


def _compile(graph: Any, _examples: Sequence[Any], options: Mapping[str, Any]) -> Any:
    failures: list[ResizeError] = []
    try:
        chosen = selection.nodes_that_gain(graph.graph, options)
    except ResizeError as error:
        chosen, failures = set(), [error]
    parts = [
        part for run in order.between_random_ops(graph.graph, chosen) for part in _parts(graph, run)
    ]
    layouts.spare_weight_copies(graph.graph, {node for part in parts for node in part.nodes})
    places = {node.name: place for place, node in enumerate(graph.graph.nodes)}
    graph = fuse_by_partitions(graph, [each.nodes for each in parts], prefix="part_")
    order.restore(graph.graph, places)
    for node in graph.graph.find_nodes(op="call_module"):
        part = Part.of_graph((eager := getattr(graph, node.target)).graph)
        try:
            model = compile_module(part.to_mlir(), **options)
        except ResizeError as error:
            failures.append(error)
        else:
            # An entry of its own hides the submodule, and is found without `Module.__getattr__`.
            vars(graph)[node.target] = CompiledPart(part, model, eager)
    if failures:
        message = f"a part of the model runs in PyTorch, since it did not compile: {failures[0]}"
        warnings.warn(message, ResizeWarning, stacklevel=2)
    # A lazy graph's `forward` would go through the whole of `Module.__call__` every time.
    graph.recompile()
    _LazyGraphModule.force_recompile(graph)
    return make_boxed_func(graph.forward)


def _parts(graph: Any, chosen: set[Any]) -> list[Any]:
    if not any(map(selection.is_root, chosen)):
        return []
    support = create_op_support(lambda _, node: node in chosen)
    partitioner = CapabilityBasedPartitioner(graph, support, allows_single_node_partition=True)
    return [x for x in partitioner.propose_partitions() if any(map(selection.is_root, x.nodes))]
