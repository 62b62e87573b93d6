"""The least that some nodes of a model have to do, and how fast this machine could do that."""

import math
from collections import defaultdict
from collections.abc import Collection
from functools import cache

import numpy as np
from torch_mlir import ir

from mlir_resize import create_context
from mlir_resize.api import Build
from mlir_resize.builder import stream_dialect
from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, constant_pool, float_type
from mlir_resize.builder.vectors import multiply_add
from mlir_resize.compiler.platforms import Platform
from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.outcome import Place
from mlir_resize.partition.roots.convolution import multiplications
from mlir_resize.read.function import read_graph
from mlir_resize.targets.cpu.frame.dispatch import Workgroup, dispatch
from mlir_resize.torch_ir.upstream import is_users
from resize_core.elements import ELEMENTS
from resize_tools.timing import median_seconds

# So many independent sums hide the latency of an FMA, and fit the registers of every CPU.
_SUMS, _TURNS = 12, 2**18
# Of those in one dispatch, the first gives it its name.
_KINDS: dict[type, str] = {
    records.Convolution: "convolutions",
    records.Linear: "matrix products",
    records.Resizing: "resizes",
    records.Sampler: "samplers",
    records.Softmax: "softmaxes",
    **dict.fromkeys((records.Norm, records.Moments, records.Mean), "norms and means"),
    records.Pool: "pools",
    **dict.fromkeys(
        (records.TopK, records.NonZero, records.Compress, records.Suppression), "selections"
    ),
    records.Elementwise: "elementwise ops",
    **dict.fromkeys((records.Transpose, records.Concat, records.Slice, records.Pad), "copies"),
}
_OTHERS = "others"


class LeastWork:
    """Is read from a module before that is lowered. A dynamic length counts as 0."""

    def __init__(self, module: ir.Module) -> None:
        self._products: dict[Place, int] = defaultdict(int)
        self._kinds: dict[Place, str] = {}
        places: dict[Node | None, Place] = {}
        graph = read_graph(module.operation)
        for node in (each for each in graph.nodes if is_users(each.op)):
            places[node] = Place.of(node.op.location)
            self._products[places[node]] += multiplications(node, unknown=0) or _of_matrices(node)
            self._kinds.setdefault(places[node], _kind_of(node))
        edges = {edge for node in places if node for edge in (*node.inputs, *node.outputs)}
        self._tensors = [
            (_bytes_of(each), places.get(each.maker), set(map(places.get, each.readers)))
            for each in edges
        ]

    def products(self, places: Collection[Place]) -> int:
        """The multiplications of their matrix products, and of their convolutions' direct form."""
        return sum(self._products.get(each, 0) for each in places)

    def kind(self, places: Collection[Place]) -> str:
        """What one would call a dispatch of these nodes."""
        kinds = {self._kinds.get(each, _OTHERS) for each in places}
        if {"matrix products", "softmaxes"} <= kinds:
            return "attention"
        return next((each for each in _KINDS.values() if each in kinds), _OTHERS)

    def traffic(self, places: set[Place]) -> int:
        """The bytes that enter these nodes from others, and that leave them."""
        return sum(
            size
            for size, maker, users in self._tensors
            if (not users or users - places if maker in places else users & places)
        )


def _kind_of(node: Node) -> str:
    return next((name for kind, name in _KINDS.items() if isinstance(node.record, kind)), _OTHERS)


def _of_matrices(node: Node) -> int:
    if not isinstance(record := node.record, records.Linear) or not record.input.shape:
        return 0
    return math.prod(each or 0 for each in (*node.output.shape, record.input.shape[-1]))


def _bytes_of(edge: Edge) -> int:
    bits = ELEMENTS[edge.element].bits if edge.element in ELEMENTS else 0
    return math.prod(length or 0 for length in edge.shape) * bits // 8


@cache
def floor_seconds(size: int) -> float:
    """The time of a copy that reads and writes so many bytes in all."""
    source, target = np.ones((2, size // 2), np.uint8)
    return median_seconds({"copy": lambda: np.copyto(target, source)}, rounds=1)["copy"]


def peak_products(platform: Platform) -> float:
    """The multiplications of one thread in a second, in a kernel that does nothing but FMAs."""
    lanes, context = platform.lanes, create_context()
    stream_dialect.declare(context)
    type_ = f"tensor<{_SUMS * lanes}xf32>"
    text = f"func.func @peak(%x: {type_}) -> {type_} {{ return %x : {type_} }}"
    module = ir.Module.parse(text, context)
    (end,) = module.body.operations[0].regions[0].blocks[0]

    def body(workgroup: Workgroup, _: None) -> None:
        sums = [Variable(workgroup.inputs[0].load(n * lanes, lanes)) for n in range(_SUMS)]
        factor = sums[0].value
        with loop(0, _TURNS, carrying=sums):
            for each in sums:
                each.value = multiply_add(factor, factor, each.value)
        for n, each in enumerate(sums):
            workgroup.output.store(n * lanes, each.value)

    with context, ir.Location.unknown(), ir.InsertionPoint(end), constant_pool():
        x = Tensor(Value(end.operands[0]), (_SUMS * lanes,))
        end.operands[0] = dispatch([x], x.shape, float_type(), 1, None, body).value.raw
    call = Build(module, None, platform).compile(threads=1).bind(np.ones(_SUMS * lanes, np.float32))
    return _SUMS * _TURNS * lanes / median_seconds({"peak": call.run}, rounds=5)["peak"]
