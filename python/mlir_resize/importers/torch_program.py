"""Imports a PyTorch model through `torch.export`. PyTorch is optional, so it is loaded late."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch_mlir import ir

from mlir_resize.importers import torch_guards
from mlir_resize.importers.foreign import failing_as, require
from mlir_resize.outcome import ResizeError
from mlir_resize.torch_ir.context import create_context

_KEPT_WHOLE = ("upsample", "adaptive_avg_pool", "_log_softmax.", "aten.linear.")


def import_torch(
    model: Any, *example_inputs: Any, dynamic_shapes: Any = None, **example_keywords: Any
) -> ir.Module:
    """Imports a `torch.nn.Module`, traced on the examples, or a `torch.export.ExportedProgram`."""
    torch = require("torch", "torch")
    from torch_mlir.extras.fx_importer import FxImporter

    with failing_as("cannot import the PyTorch model"), whole_resizes():
        if not isinstance(model, torch.export.ExportedProgram):
            model = torch.export.export(
                model, example_inputs, example_keywords, dynamic_shapes=dynamic_shapes
            )
        program = _decomposed(model)
        inputs = _tensor_inputs(program)
        _keep_own_outputs(program)
        _check_importable(program, torch)
        _respell(program, torch)
        # torch-mlir looks for buffers only here, where those that are not persistent are missing.
        program._state_dict = {**program.constants, **program.state_dict}
        importer = FxImporter(context=create_context())
        function = importer.import_frozen_program(program)
        torch_guards.emit_checks(function.operation, program, inputs)
    return importer.module


@contextmanager
def whole_resizes() -> Iterator[list[Any]]:
    """For an export of your own. It gives the ops to take out of its decomposition table.

    Meanwhile it lifts Autograd's rules for plain bilinear and bicubic, which ignore that table.
    """
    torch = require("torch", "torch")
    from torch._decomp import decomposition_table

    key = torch._C.DispatchKey.Autograd
    ops = [op for op in decomposition_table if "upsample" in str(op) and key in op.py_kernels]
    ops = [op for op in ops if op._overloadname != "vec"]
    kernels = [op.py_kernels.pop(key) for op in ops]
    for op in ops:
        op._dispatch_cache.clear()
    try:
        yield [op for op in decomposition_table if any(name in str(op) for name in _KEPT_WHOLE)]
    finally:
        for op, kernel in zip(ops, kernels, strict=True):
            op.py_impl(key)(kernel)


def _decomposed(exported: Any) -> Any:
    from torch_mlir.extras.fx_decomp_util import get_decomposition_table

    table = {
        op: rule
        for op, rule in get_decomposition_table().items()
        if not any(name in str(op) for name in _KEPT_WHOLE)
    }
    dynamic = _dynamic_lengths(exported)
    program = exported.run_decompositions(table)
    for name, axis in sorted(dynamic - _dynamic_lengths(program)):
        raise ResizeError(
            f"axis {axis} of input {name!r} is dynamic, but PyTorch decomposes an op of the model "
            "for the example's length alone; export with that length fixed"
        )
    return program


def _tensor_inputs(program: Any) -> dict[str, Any]:
    """The example of each, by name and in the order of the function's arguments."""
    names = program.graph_signature.user_inputs
    nodes = [node for node in program.graph.find_nodes(op="placeholder") if node.name in names]
    return {node.name: node.meta["val"] for node in nodes if hasattr(node.meta["val"], "shape")}


def _dynamic_lengths(program: Any) -> set[tuple[str, int]]:
    return {
        (name, axis)
        for name, example in _tensor_inputs(program).items()
        for axis, length in enumerate(example.shape)
        if not isinstance(length, int) and length.node.expr.free_symbols
    }


def _keep_own_outputs(program: Any) -> None:
    """Export puts the new values of the inputs and buffers that the model changes before them."""
    signature, graph = program.graph_signature, program.graph
    output = graph.output_node()
    results = zip(output.args[0], signature.output_specs, strict=True)
    output.args = (tuple(result for result, spec in results if spec.kind.name == "USER_OUTPUT"),)
    graph.eliminate_dead_code()

    changed = {spec.target for spec in signature.output_specs if spec.kind.name != "USER_OUTPUT"}
    state = signature.inputs_to_buffers | signature.inputs_to_parameters
    for node in graph.find_nodes(op="placeholder"):
        if node.users and state.get(node.name) in changed:
            raise ResizeError(
                f"the model's results depend on {state[node.name]!r}, which each call changes; "
                "a compiled model keeps no state, so pass it in and return it"
            )
        is_constant = not hasattr(node.meta.get("val"), "shape")
        if is_constant and not node.users:
            graph.erase_node(node)


def _check_importable(program: Any, torch: Any) -> None:
    for node in program.graph.find_nodes(op="call_function", target=torch.sym_float):
        raise ResizeError(
            f"the model computes a float ({node.name}) from a dynamic length, as "
            "recompute_scale_factor does, and torch-mlir cannot import that; compute sizes in "
            "whole numbers, or export with fixed lengths"
        )


def _respell(program: Any, torch: Any) -> None:
    """torch-mlir takes no `%` on lengths, and no list of both constant and computed tensors."""
    graph, inputs = program.graph, program.graph_signature.user_inputs

    def call(target: Any, like: Any, *arguments: Any) -> Any:
        node = graph.call_function(target, arguments)
        node.meta.update(like.meta)
        return node

    def computed(item: Any) -> Any:
        is_constant = getattr(item, "op", "") == "placeholder" and item.name not in inputs
        return call(torch.ops.aten.clone.default, item, item) if is_constant else item

    for node in list(graph.nodes):
        with graph.inserting_before(node):
            if node.target is operator.mod:
                a, b = node.args
                multiple = call(operator.mul, node, call(operator.floordiv, node, a, b), b)
                node.target, node.args = operator.sub, (a, multiple)
            elif node.op == "call_function":
                node.args = tuple(
                    list(map(computed, each)) if isinstance(each, list) else each
                    for each in node.args
                )
