"""Some nodes of an FX graph as a function of their own, whose tensors keep their order in memory.

IREE takes and gives dense tensors. So one that is channels-last crosses the border with its axes in
the order of their strides, and a transpose inside the part, which fuses, puts them back.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch_mlir import ir
from torch_mlir.extras.fx_importer import ContextCache

from mlir_resize.dynamo.layouts import Order, exact_order_of, order_of
from mlir_resize.dynamo.tracing import with_scales_alone
from mlir_resize.importers.foreign import failing_as
from mlir_resize.importers.torch_graphs import fx_importer
from mlir_resize.outcome import ResizeError, ResizeWarning
from mlir_resize.runtime.arrays import to_torch
from mlir_resize.runtime.model import CompiledModel


class _ByNodeName(ContextCache):  # type: ignore[misc]
    def get_node_location(self, node: Any) -> ir.Location:
        return ir.Location.name(node.name, context=self._c)


def _inverse(order: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


@dataclass(frozen=True)
class Part:
    nodes: Sequence[Any]
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    gives_a_tuple: bool = True

    @staticmethod
    def of_nodes(nodes: Sequence[Any]) -> "Part":
        inside = set(nodes)
        inputs = dict.fromkeys(x for node in nodes for x in node.all_input_nodes if x not in inside)
        return Part(
            nodes, list(inputs), [node for node in nodes if not inside.issuperset(node.users)]
        )

    @staticmethod
    def of_graph(graph: Any) -> "Part":
        (results,) = graph.output_node().args
        is_tuple = isinstance(results, tuple | list)
        nodes = [node for node in graph.nodes if node.op == "call_function"]
        return Part(
            nodes, graph.find_nodes(op="placeholder"), results if is_tuple else [results], is_tuple
        )

    def to_mlir(self) -> ir.Module:
        with failing_as("cannot import the graph"):
            importer = fx_importer(_ByNodeName)
            importer.import_stateless_graph(self._graph())
        return importer.module

    def _graph(self) -> Any:
        graph, copies = torch.fx.Graph(), dict[Any, Any]()

        def permuted(node: Any, order: Sequence[int], value: Any) -> Any:
            made = graph.call_function(torch.ops.aten.permute.default, (node, list(order)))
            made.meta["val"] = value
            return made

        for each in self.inputs:
            copies[each], order = graph.placeholder(each.name), order_of(each)
            copies[each].meta["val"] = (
                each.meta["val"].permute(order) if order else each.meta["val"]
            )
        for each in self.inputs:
            if order := order_of(each):
                copies[each] = permuted(copies[each], _inverse(order), each.meta["val"])
        for node in self.nodes:
            target, arguments = with_scales_alone(node)
            given = torch.fx.map_arg((arguments, node.kwargs), copies.__getitem__)
            copies[node] = graph.create_node("call_function", target, *given, name=node.name)
            copies[node].meta["val"] = node.meta["val"]
        results = [
            permuted(copies[each], order, each.meta["val"].permute(order))
            if (order := exact_order_of(each))
            else copies[each]
            for each in self.outputs
        ]
        graph.output(tuple(results))
        return graph


class CompiledPart:
    def __init__(self, part: Part, model: CompiledModel, eager: Callable[..., Any]) -> None:
        self._eager = eager
        self._model, self._gives_a_tuple = model, part.gives_a_tuple
        self._orders_in = list(map(order_of, part.inputs))
        self._orders_out = [
            order and _inverse(order) for order in map(exact_order_of, part.outputs)
        ]

    def __call__(self, *inputs: Any) -> Any:
        dense = map(_permuted, inputs, self._orders_in) if any(self._orders_in) else inputs
        try:
            arrays = self._model(*dense)
        except ResizeError as error:
            message = f"a part of the model runs in PyTorch for these inputs: {error}"
            warnings.warn(message, ResizeWarning, stacklevel=2)
            return self._eager(*inputs)
        if not self._gives_a_tuple:
            return _permuted(to_torch(arrays), self._orders_out[0])
        tensors = map(to_torch, arrays if isinstance(arrays, tuple) else [arrays])
        return tuple(map(_permuted, tensors, self._orders_out))


def _permuted(x: Any, order: Order) -> Any:
    """Autograd would forbid changes in place to a result that is a view."""
    return x.permute(order).detach() if order else x
