"""Walks a function in order, and reads each op that it can as a layer or as a view."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.chains import forward
from mlir_resize.chains.elementwise import operands_of
from mlir_resize.networks.constants import Constants
from mlir_resize.networks.doublings import doublings_of
from mlir_resize.networks.epilogues import EpilogueReader, Found
from mlir_resize.networks.graph import Graph, Node, View
from mlir_resize.ops import records, table
from mlir_resize.ops.convolutions import out_shape
from mlir_resize.targets.cpu.network import layers
from mlir_resize.targets.cpu.network.forms import winograd_tile
from mlir_resize.targets.cpu.network.layers import Epilogue, Extent, Layer, Map, blocks_of
from mlir_resize.torch_ir.types import TensorType
from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int

# The code for a window grows with its reach, and the memory of a band with the number of taps.
_MAX_REACH, _MAX_STRIDE, _MAX_TAPS = 31, 4, 121

Taps = tuple[ConvolutionAxis, ...]


class Reader:
    def __init__(self, lanes: int, largest_tile: int) -> None:
        self.graph, self._lanes, self._largest_tile = Graph(lanes), lanes, largest_tile
        self._fixed = Constants()
        self._claimed: set[ir.Operation] = set()
        self._waiting: dict[ir.Operation, Callable[[], None]] = {}

    def read(self, block: ir.Block) -> Graph:
        for op in (each.operation for each in block):
            with suppress(MatchFailure):
                if op not in self._claimed:
                    self._read(op)
                # A layer is added at the end of its epilogue, whose operands may come after its op.
                if op in self._waiting:
                    self._waiting.pop(op)()
        return self.graph

    def _read(self, op: ir.Operation) -> None:
        if frontends.is_resize(op):
            return self._resize(op)
        match record := table.read_if_known(op):
            case records.Convolution():
                self._convolution(op, record)
            case records.Pool(_, True) if len(op.results) == 1 and not record.rounds_up:
                self._max_pool(op, record)
            case records.Mean(x, (2, 3)) if len(TensorType.ranked(op.result).shape) == 4:
                self._mean(op, x)
            case records.Extremum(_, 1, _, ("index",)):
                self._labels(op, record)
            case records.Elementwise(term):
                self._elementwise(op, list(operands_of(term)))
            case records.BatchNorm(x):
                self._elementwise(op, [x])
            case records.Concat(parts, 1):
                self._concat(op, parts)
            case records.Split(x, 1, lengths):
                ends = list(accumulate(lengths))
                self._add_views(op, *map(partial(self._sliced, x), [0, *ends], ends))
            case records.Slice(x, ((1, start, stop),)) if is_int(start) and is_int(stop):
                self._add_views(op, self._sliced(x, start, stop))
            case records.Pad(x, ((0, 0), (0, 0), rows, columns), fill) if min(*rows, *columns) >= 0:
                self._add_views(op, replace(self._inside(x), pads=(rows, columns), fill=fill))
        return None

    def _inside(self, value: ir.Value) -> View:
        if (view := self.graph.view(value)) is None or view.is_padded:
            raise MatchFailure("it takes nothing from a network")
        return view

    def _add_views(self, op: ir.Operation, *views: View) -> None:
        self.graph.views |= dict(zip(op.results, views, strict=True))
        self.graph.view_ops.append(op)

    def _resize(self, op: ir.Operation) -> None:
        view = self._inside(op.operands[0])
        down, across = doublings = doublings_of(frontends.read(op))
        pieces = [
            replace(each, doublings=(each.doublings[0] + down, each.doublings[1] + across))
            for each in view.pieces
        ]
        extent = self.graph.doubled(view.extent, doublings)
        self._add_views(op, replace(view, pieces=tuple(pieces), extent=extent))

    def _concat(self, op: ir.Operation, parts: tuple[ir.Value, ...]) -> None:
        if not any(map(self.graph.view, parts)):
            raise MatchFailure("it takes nothing from a network")
        views = [self.graph.blocked(each, op, regular=False) for each in parts]
        extent = views[0].extent
        checks = (x.checks + self.graph.alike(extent, x.extent, op) for x in views)
        pieces = tuple(piece for each in views for piece in each.pieces)
        self._add_views(op, View(pieces, extent, checks=sum(checks, ())))

    def _sliced(self, x: ir.Value, start: int, stop: int) -> View:
        view = self._inside(x)
        ends = [0, *accumulate(view.blocks)]
        start, stop, _ = slice(start, stop).indices(ends[-1])
        if start >= stop or start not in ends or stop not in ends:
            raise MatchFailure("it cuts through a block")
        first, last, pieces = ends.index(start), ends.index(stop), []
        for each in view.pieces:
            if (count := min(last, each.count) - max(first, 0)) > 0:
                pieces.append(replace(each, first=each.first + max(first, 0), count=count))
            first, last = first - each.count, last - each.count
        return replace(view, pieces=tuple(pieces))

    def _windowed(self, x: ir.Value, taps: Taps, fill: float) -> tuple[View | None, Taps]:
        """The input if it is in the network, and the taps with the pad that it may have."""
        view = self.graph.view(x)
        if view and view.is_padded and view.fill == fill:
            taps = tuple(
                replace(axis, pads=(axis.pads[0] + before, axis.pads[1] + after))
                for axis, (before, after) in zip(taps, view.pads, strict=True)
            )
            view = replace(view, pads=((0, 0), (0, 0)))
        is_small = all(
            max(x.reach, *x.pads) <= _MAX_REACH and x.stride <= _MAX_STRIDE for x in taps
        )
        if not is_small or math.prod(each.count for each in taps) > _MAX_TAPS:
            raise MatchFailure("its window is too large")
        return (view if view and not view.is_padded else None), taps

    def _regular(self, x: ir.Value, taps: Taps, fill: float, op: ir.Operation) -> tuple[View, Taps]:
        view, joined = self._windowed(x, taps, fill)
        if view and self.graph.is_regular(view):
            return view, joined
        return self.graph.blocked(x, op), taps

    def _max_pool(self, op: ir.Operation, pool: records.Pool) -> None:
        amounts = () if isinstance(pool.pads, str) else pool.pads
        steps = pool.sizes, pool.dilations, pool.strides
        is_whole = set(map(len, (*steps, amounts[2:]))) == {2} and min(map(min, steps)) > 0
        if not (is_whole and self.graph.view(pool.input)):
            raise MatchFailure("it leaves an option out, or takes nothing from a network")
        pads = zip(amounts[:2], amounts[2:], strict=True)
        taps = tuple(map(ConvolutionAxis, pool.sizes, pool.dilations, pads, pool.strides))
        view, taps = self._regular(pool.input, taps, -math.inf, op)
        self._windows(op, layers.MaxPool, view, taps, "", {})

    def _mean(self, op: ir.Operation, x: ir.Value) -> None:
        view, element = self._inside(x), TensorType.ranked(op.result).element
        if not self.graph.is_regular(view) or element != "f32":
            raise MatchFailure("its input has spare lanes between its channels, or it is no f32")
        result = Map(Extent(view.extent.batch, 1, 1, (1, 1)), view.blocks)
        layer = layers.Mean((self.graph.piece(view, op),), result)
        self._add(Node(layer, op, view.checks, (op,), op.result))

    def _labels(self, op: ir.Operation, best: records.Extremum) -> None:
        if not self.graph.is_regular(view := self._inside(best.input)):
            raise MatchFailure("its input has spare lanes between its channels")
        pieces, result = (self.graph.piece(view, op),), Map(view.extent, (1,), is_planar=True)
        layer = layers.Labels(pieces, result, beats=best.beats, nan_wins=best.nan_wins)
        self.graph.nodes.append(Node(layer, op, view.checks, (op,), op.result))

    def _elementwise(self, op: ir.Operation, operands: list[ir.Value]) -> None:
        for x in (each for each in operands if self.graph.view(each)):
            view = self._inside(x)
            found = self._epilogue(x, view.extent, sum(view.blocks), [op], is_weighted=False)
            if found.ops and not found.formula.steps:
                self._claimed.update(found.ops)
                for each in found.ops:
                    self._add_views(each, view)
                return
            if found.ops and self.graph.is_regular(view):
                layer = layers.Elementwise((), Map(view.extent, view.blocks))
                self._finish(Node(layer, op, view.checks), view, found)
                return

    def _convolution(self, op: ir.Operation, record: records.Convolution) -> None:
        inputs, outputs, taps = record.in_channels, record.out_channels, record.taps
        weights = self._fixed(record.weights) if len(taps) == 2 and not taps[0].transposed else None
        bias = np.zeros(outputs, np.float32) if record.bias is None else self._fixed(record.bias)
        if weights is None or bias is None or TensorType.ranked(op.result).element != "f32":
            raise MatchFailure("it is no plain convolution of images in f32 with constant weights")
        out_shape(record, op.result)
        numbers = {"weights": weights, "bias": bias}
        if record.groups == inputs == outputs > 1:
            view, taps = self._regular(record.input, taps, 0, op)
            self._windows(op, layers.Depthwise, view, taps, "depthwise", numbers)
            return
        is_thin = 2 * outputs < self._lanes and weights[0, 0].size > 1
        is_thin = is_thin and not _is_followed_by(op, records.Extremum)
        # The kernel for one convolution shuffles as it stores, and leaves no lanes idle.
        if record.groups > 1 or is_thin or _is_followed_by(op, records.Shuffle):
            raise MatchFailure("a kernel of its own does better")
        self._dense(op, *self._source_of(op, record), numbers)

    def _source_of(self, op: ir.Operation, record: records.Convolution) -> tuple[View, Taps]:
        """A stem reads the planes of its few channels as they are."""
        view, taps = self._windowed(record.input, record.taps, 0)
        if view is None and record.in_channels < self._lanes:
            view, taps = self.graph.planar(record.input), record.taps
        elif view is None:
            view, taps = self.graph.blocked(record.input, op), record.taps
        if sum(view.blocks) != record.in_channels:
            raise MatchFailure("its input has the wrong number of channels")
        return view, taps

    def _dense(self, op: ir.Operation, view: View, taps: Taps, numbers: dict[str, Any]) -> None:
        weights, is_planar = numbers["weights"], view.pieces[0].map.is_planar
        (outputs, inputs), count = weights.shape[:2], weights[0, 0].size
        extent, checks = self.graph.convolved(view.extent, taps)
        tile = winograd_tile(
            taps, (inputs, outputs), extent.typical, self._lanes, self._largest_tile
        )
        if tile and not is_planar and np.isfinite(weights).all():
            form = f"Winograd {tile}×{tile}"
            self._windows(op, layers.Winograd, view, taps, form, numbers | {"tile": tile})
            return
        if not all(each.is_pointwise for each in taps):
            blocks = blocks_of(inputs * count, self._lanes) if is_planar else view.blocks * count
            gather = layers.Gather(view.pieces, Map(extent, blocks, is_planar), taps)
            self.graph.nodes.append(Node(gather, op, view.checks + checks))
            view = View.of(gather.result)
        self._windows(op, layers.Product, view, layers.POINTWISE, "direct", numbers)

    def _windows(
        self,
        op: ir.Operation,
        kind: type[Layer],
        view: View,
        taps: Taps,
        form: str,
        fields: dict[str, Any],
    ) -> None:
        """Adds a layer that takes windows of its input, with its epilogue. A pool has no fields."""
        extent, checks = self.graph.convolved(view.extent, taps)
        outputs = len(fields["bias"]) if fields else sum(view.blocks)
        found = self._epilogue(op.result, extent, outputs, forward.consumers(op), bool(fields))
        if fields:
            with np.errstate(all="ignore"):
                bias = fields["bias"] * found.gain + found.offset
            fields = fields | {"gain": found.gain, "bias": bias}
        layer = kind((), Map(extent, blocks_of(outputs, self._lanes)), taps, **fields)
        self._finish(Node(layer, op, view.checks + checks, (op,), form=form), view, found)

    def _epilogue(
        self,
        value: ir.Value,
        extent: Extent,
        channels: int,
        first: list[ir.Operation],
        is_weighted: bool,
    ) -> Found:
        is_a_pixel = all(is_int(each) and each == 1 for each in (extent.height, extent.width))
        reader = EpilogueReader(value, channels, self._fixed, is_weighted, is_a_pixel)
        return reader.read(first, self._claimed)

    def _finish(self, node: Node, view: View, found: Found) -> None:
        ops, graph, extent = (*node.ops, *found.ops), self.graph, node.layer.result.extent

        def add() -> None:
            others, checks = [graph.blocked(each, ops[-1]) for each in found.tensors], node.checks
            for other, is_gate in zip(others, found.formula.gates, strict=True):
                checks += other.checks + graph.alike(extent, other.extent, ops[-1], is_gate)
            pieces = tuple(graph.piece(each, ops[-1]) for each in others)
            epilogue = Epilogue(found.formula, pieces, found.constants)
            layer = replace(node.layer, pieces=(graph.piece(view, ops[-1]),), epilogue=epilogue)
            self._add(Node(layer, ops[-1], checks, ops, found.result, node.form))

        self._claimed.update(found.ops)
        self._waiting[ops[-1]] = add

    def _add(self, node: Node) -> None:
        self.graph.nodes.append(node)
        self.graph.views[node.value] = View.of(node.layer.result)


def _is_followed_by(op: ir.Operation, kind: type) -> bool:
    return any(table.find(ops[-1], kind) for ops in forward.ends_after(op, lambda _: None))
