"""With `freezing`, a whole inference graph is ours, and its weights are constants.

PyTorch passes the weights in every call, and uses one graph for all models of a class. So a call
looks whether they are still the ones that were compiled, and compiles anew if not.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any
from weakref import ref

import torch

from mlir_resize.api import compile_module
from mlir_resize.dynamo.layouts import exact_order_of, is_dense
from mlir_resize.importers.torch_program import import_torch
from mlir_resize.outcome import ResizeError, ResizeWarning
from mlir_resize.runtime.arrays import to_torch
from mlir_resize.runtime.model import CompiledModel

_MOST_VERSIONS = 4
"""So many sets of weights are compiled. Any further one runs as it would without freezing."""


class Frozen:
    def __init__(
        self, graph: Any, options: Mapping[str, Any], otherwise: Callable[[], Callable[..., Any]]
    ) -> None:
        self._graph, self._options, self._make_otherwise = graph, options, otherwise
        self._weights = list(torch._guards.TracingContext.get().fw_metadata.static_input_indices)
        given = [each.meta["val"] for each in graph.graph.find_nodes(op="placeholder")]
        is_tensor = [isinstance(each, torch.Tensor) for each in given]
        self._inputs = [n for n, own in enumerate(is_tensor) if own and n not in self._weights]
        lengths = {
            str(length): (place, axis)
            for place, n in enumerate(self._inputs)
            for axis, length in enumerate(given[n].shape)
        }
        self._lengths = {n: lengths.get(str(x)) for n, x in enumerate(given) if not is_tensor[n]}
        """For each symbolic length that the graph takes, an input and an axis that have it."""
        self._dynamic = [
            {
                axis: torch.export.Dim.AUTO
                for axis, n in enumerate(given[x].shape)
                if not isinstance(n, int)
            }
            for x in self._inputs
        ]
        self._results = graph.graph.output_node().args[0]
        self._compiled: dict[tuple[Any, ...], tuple[CompiledModel | None, list[Any]]] = {}

    @cached_property
    def _otherwise(self) -> Callable[..., Any]:
        return self._make_otherwise()

    @cached_property
    def _orders(self) -> list[Any]:
        return list(map(exact_order_of, self._results))

    def __call__(self, *given: Any) -> Any:
        weights = [given[each] for each in self._weights]
        key = tuple((x.data_ptr(), 0 if x.is_inference() else x._version) for x in weights)
        model, known = self._compiled.get(key, (None, None))
        # New weights may have got the memory of freed ones.
        if known is None or any(old() is None for old in known):
            model = self._compile(given)
            if len(self._compiled) < _MOST_VERSIONS:
                self._compiled[key] = model, [ref(each.untyped_storage()) for each in weights]
        try:
            arrays = model(*(given[each] for each in self._inputs)) if model else None
        except ResizeError as error:
            _warn(error)
            arrays = None
        if arrays is None:
            return self._otherwise(*given)
        tensors = map(to_torch, arrays if isinstance(arrays, tuple) else [arrays])
        return list(map(_in_order, tensors, self._orders))

    def _compile(self, given: Sequence[Any]) -> CompiledModel | None:
        if reason := self._obstacle():
            _warn(reason)
            return None
        bound = _Bound(self._graph, given, self._weights, self._inputs, self._lengths)
        examples = [given[each] for each in self._inputs]
        shapes = (tuple(self._dynamic),) if any(self._dynamic) else None

        def imported() -> Any:
            copies = (torch.empty(x.shape, dtype=x.dtype).copy_(x.detach()) for x in examples)
            return import_torch(bound, *copies, dynamic_shapes=shapes)

        try:
            # Another thread has none of the modes that PyTorch has entered for this call.
            with ThreadPoolExecutor(1) as thread:
                module = thread.submit(imported).result()
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "the module has no resize")
                return compile_module(module, **self._options)
        except ResizeError as error:
            _warn(error)
            return None

    def _obstacle(self) -> str | None:
        targets = [each.target for each in self._graph.graph.nodes]
        if any(torch.Tag.nondeterministic_seeded in getattr(x, "tags", ()) for x in targets):
            return "it has random ops"
        if None in self._lengths.values() or not all(map(is_dense, self._results)):
            return "it takes a number, or gives something other than dense tensors"
        return "its weights keep changing" if len(self._compiled) >= _MOST_VERSIONS else None


class _Bound(torch.nn.Module):  # type: ignore[misc]
    """The graph as a model that has its weights, and takes only its inputs."""

    def __init__(
        self,
        graph: Any,
        given: Sequence[Any],
        weights: Sequence[int],
        inputs: Sequence[int],
        lengths: Mapping[int, Any],
    ) -> None:
        super().__init__()
        self.graph, self._places = graph, (weights, inputs, lengths)
        for place in weights:
            self.register_buffer(f"weight{place}", given[place].detach())

    def forward(self, *tensors: Any) -> Any:
        weights, inputs, lengths = self._places
        given = dict(zip(inputs, tensors, strict=True))
        given |= {place: getattr(self, f"weight{place}") for place in weights}
        given |= {place: tensors[n].shape[axis] for place, (n, axis) in lengths.items()}
        return tuple(self.graph(*(given[place] for place in sorted(given))))


def _in_order(x: Any, order: Sequence[int] | None) -> Any:
    """Whatever reads a result may count on the strides with which it was traced."""
    return x if order is None else torch.empty_permuted(x.shape, order, dtype=x.dtype).copy_(x)


def _warn(reason: object) -> None:
    warnings.warn(f"a graph runs as it would without freezing: {reason}", ResizeWarning, 2)
