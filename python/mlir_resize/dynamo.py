"""The `torch.compile` backend `mlir_resize`, which PyTorch finds through an entry point."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from mlir_resize.api import compile_module
from mlir_resize.importers.torch_program import import_torch, whole_resizes
from mlir_resize.importers.torch_tensors import to_numpy, to_torch
from mlir_resize.outcome import ResizeError
from mlir_resize.runtime.model import CompiledModel


def backend(graph: Any, examples: Sequence[Any], options: dict[str, Any] | None = None) -> Any:
    """`options` go to `compile_module`. A backward pass runs `graph` again, in PyTorch."""
    compiled = _Compiled(graph, options or {})

    class Forward(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, *inputs: Any) -> tuple[Any, ...]:
            context.inputs = inputs
            return compiled(inputs)

        @staticmethod
        def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
            return _gradients(graph, context.inputs, context.needs_input_grad, gradients)

    return Forward.apply


class _Compiled:
    """Dynamo hands a graph its dynamic lengths as arguments. Export reads them off the tensors."""

    def __init__(self, graph: Any, options: dict[str, Any]) -> None:
        self._graph, self._options = graph, options
        self._examples = [_example(each) for each in graph.graph.find_nodes(op="placeholder")]
        tensors = [each for each in self._examples if torch.is_tensor(each)]
        self._lengths = {
            str(length): (number, axis)
            for number, tensor in enumerate(tensors)
            for axis, length in enumerate(tensor.shape)
            if isinstance(length, torch.SymInt)
        }
        self._dynamic = tuple(
            {d: torch.export.Dim.AUTO for d, n in enumerate(x.shape) if isinstance(n, torch.SymInt)}
            for x in tensors
        )
        self._models: dict[tuple[Any, ...], CompiledModel] = {}

    def __call__(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        pairs = list(zip(inputs, self._examples, strict=True))
        tensors = [given.detach() for given, example in pairs if torch.is_tensor(example)]
        # Any other number is compiled in.
        numbers = tuple(
            None if torch.is_tensor(example) or str(example) in self._lengths else _number(given)
            for given, example in pairs
        )
        if numbers not in self._models:
            self._models[numbers] = self._compile(tensors, numbers)
        results = self._models[numbers](*map(to_numpy, tensors))
        return tuple(map(to_torch, results if isinstance(results, tuple) else [results]))

    def _compile(self, tensors: list[Any], numbers: tuple[Any, ...]) -> CompiledModel:
        def forward(*given: Any) -> Any:
            remaining = iter(given)

            def argument(example: Any, number: Any) -> Any:
                if torch.is_tensor(example):
                    return next(remaining)
                place = self._lengths.get(str(example))
                return number if place is None else given[place[0]].shape[place[1]]

            return self._graph(*map(argument, self._examples, numbers))

        module = torch.nn.Module()
        module.forward = forward
        with whole_resizes():
            program = torch.export.export(module, tuple(tensors), dynamic_shapes=(self._dynamic,))
            if program.run_decompositions({}).graph_signature.user_inputs_to_mutate:
                raise ResizeError("the graph changes an input or a buffer, which IREE would not")
        return compile_module(import_torch(program), **self._options)


def _example(argument: Any) -> Any:
    """None for a number, such as a scale, that Dynamo passes as a tensor and only unwraps."""
    is_unwrapped = argument.users and all(user.target == "item" for user in argument.users)
    return None if is_unwrapped else argument.meta["example_value"]


def _number(given: Any) -> Any:
    """A NumPy scalar has `item` too, and can be hashed by value."""
    return to_numpy(given.detach()).reshape(())[()] if torch.is_tensor(given) else given


def _gradients(
    graph: Callable[..., Any], inputs: Sequence[Any], wanted: Sequence[bool], seeds: Sequence[Any]
) -> tuple[Any, ...]:
    with torch.enable_grad():
        inputs = [
            x.detach().requires_grad_() if w else x for x, w in zip(inputs, wanted, strict=True)
        ]
        pairs = [
            (y, seed) for y, seed in zip(graph(*inputs), seeds, strict=True) if y.requires_grad
        ]
    leaves = [x for x, is_wanted in zip(inputs, wanted, strict=True) if is_wanted]
    outputs, kept = zip(*pairs, strict=True)
    found = iter(torch.autograd.grad(outputs, leaves, kept, allow_unused=True))
    return tuple(next(found) if is_wanted else None for is_wanted in wanted)
