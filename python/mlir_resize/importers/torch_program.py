"""Imports a PyTorch model through `torch.export`. PyTorch is optional, so it is loaded late."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch_mlir import ir

from mlir_resize.compiler.interface import record_names
from mlir_resize.importers import torch_guards
from mlir_resize.importers.foreign import failing_as, require
from mlir_resize.mends import table as mends
from mlir_resize.outcome import ResizeError
from mlir_resize.torch_ir.types import family

_KEPT_WHOLE: tuple[str, ...] = (
    "upsample",
    "adaptive_avg_pool",
    "_log_softmax.",
    "aten.linear.",
    "pixel_shuffle",
    "aten.group_norm.",
)
_KEPT_WHOLE += ("grid_sampler", "affine_grid_generator")
# PyTorch decomposes these in ways that need static lengths, or that IREE fails on. We mend them.
_MENDED = (
    "aten.pad",
    *(f"aten.{mode}_pad{rank}d" for mode in ("reflection", "replication") for rank in (1, 2, 3)),
    *(f"aten.max_unpool{rank}d" for rank in (2, 3)),
)


def import_torch(
    model: Any, *example_inputs: Any, dynamic_shapes: Any = None, **example_keywords: Any
) -> ir.Module:
    """Imports a `torch.nn.Module`, traced on the examples, or a `torch.export.ExportedProgram`."""
    torch = require("torch", "torch")
    from mlir_resize.importers import torch_graphs

    with failing_as("cannot import the PyTorch model"), whole_resizes():
        if isinstance(model, torch.export.ExportedProgram):
            _check_examples_differ(model)
        else:
            examples = _each_its_own((example_inputs, example_keywords), torch)
            model = torch.export.export(model, *examples, dynamic_shapes=dynamic_shapes)
        # Decomposing forgets the guards of a program that was loaded from a file.
        guards = list(model._guards_code)
        program = _decomposed(model)
        inputs = _tensor_inputs(program)
        _keep_own_outputs(program)
        torch_graphs.respell(program.graph, program.graph_signature.user_inputs)
        # torch-mlir looks for buffers only here, where those that are not persistent are missing.
        program._state_dict = {**program.constants, **program.state_dict}
        importer = torch_graphs.fx_importer()
        function = importer.import_frozen_program(program)
        outputs = range(len(program.graph.output_node().args[0]))
        record_names(function.operation, [*inputs, *(f"output{number}" for number in outputs)])
        torch_guards.emit_checks(function.operation, program, inputs, guards)
    with importer.module.context, ir.Location.unknown():
        mends.apply_to(_MENDED, importer.module.operation)
    return importer.module


@contextmanager
def whole_resizes() -> Iterator[list[Any]]:
    """Keeps resizes whole in an export of your own, and gives the ops to take out of its table.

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


def _each_its_own(examples: Any, torch: Any) -> Any:
    """Export takes one tensor that is given twice for one input, and ignores the other."""
    return torch.utils._pytree.tree_map_only(
        torch.Tensor, lambda x: x.detach().requires_grad_(x.requires_grad), examples
    )


def _check_examples_differ(program: Any) -> None:
    from torch.utils._pytree import tree_leaves

    names, first = program.graph_signature.user_inputs, dict[int, str]()
    unused = {node.name for node in program.graph.find_nodes(op="placeholder") if not node.users}
    for name, example in zip(names, tree_leaves(program.example_inputs), strict=False):
        twin = first.setdefault(id(example), name)
        if hasattr(example, "shape") and twin != name and unused & {twin, name}:
            raise ResizeError(
                f"the program was exported with one tensor as both {twin!r} and {name!r}, so it "
                "reads only one of them; export it with a tensor for each"
            )


def _decomposed(exported: Any) -> Any:
    from torch_mlir.extras.fx_decomp_util import get_decomposition_table

    table = {
        op: rule
        for op, rule in get_decomposition_table().items()
        if not any(name in str(op) for name in _KEPT_WHOLE) and family(str(op)) not in _MENDED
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
    own = [result for result, spec in results if spec.kind.name == "USER_OUTPUT"]
    output.args = (tuple(result for result in own if result is not None),)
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
