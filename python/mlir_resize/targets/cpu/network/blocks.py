"""Groups the layers that run band by band in one dispatch, so that their maps stay in the cache.

    early layers ─ ring of the latest rows ─ a layer with a halo ─ late layers ─ memory

All late layers make the same rows. The early ones make the rows that the ring still lacks, so no
row is made twice. A block need not have early layers.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.network.layers import (
    Depthwise,
    Elementwise,
    Gather,
    Layer,
    Map,
    MaxPool,
    Mean,
    Piece,
    Product,
    Transposition,
    Winograd,
)

_MAX_LAYERS, _MAX_TENSORS = 12, 16


def pieces_of(layer: Layer) -> tuple[Piece, ...]:
    return *layer.pieces, *layer.epilogue.operands


@dataclass(eq=False)
class Block:
    late: list[Layer]
    early: list[Layer] = field(default_factory=list)
    ring_reader: Layer | None = None

    @property
    def layers(self) -> list[Layer]:
        return [*self.early, *self.late]

    @property
    def result(self) -> Map:
        return self.late[-1].result

    @property
    def inputs(self) -> list[Map]:
        own = [each.result for each in self.layers]
        maps = (piece.map for each in self.layers for piece in pieces_of(each))
        return list(dict.fromkeys(each for each in maps if each not in own))

    @property
    def winograd(self) -> Winograd | None:
        return next((each for each in self.late if isinstance(each, Winograd)), None)

    @property
    def shared_by_channels(self) -> Layer | None:
        """The layer whose output channels the threads may share out, if the rest allows that."""
        *before, last = self.layers
        is_export = isinstance(last, Transposition) and last.result.is_planar
        if is_export and before and last.source == Piece.of(before[-1].result):
            *before, last = before
        # Each thread repeats the layers before it. Beside a deep product, a depthwise one is cheap.
        is_deep = isinstance(last, Product) and last.result.channels >= costs.DEEP_CHANNELS
        is_cheap = all(
            isinstance(x, Gather | Transposition | Elementwise)
            or (is_deep and isinstance(x, Depthwise))
            for x in before
        )
        return last if is_cheap and isinstance(last, Product | Winograd | Mean) else None

    def takes(self, layer: Layer, reader: Layer) -> bool:
        """Adds a layer whose result only `reader` reads, if that pays."""
        pieces = [each for each in pieces_of(reader) if each.map is layer.result]
        gates = zip(reader.epilogue.operands, reader.epilogue.formula.gates, strict=True)
        is_gate = any(gate and each.map is layer.result for each, gate in gates)
        has_halo = not reader.is_pointwise and any(x.map is layer.result for x in reader.pieces)
        is_early = has_halo or reader in self.early
        if isinstance(layer, Gather) and layer.result.is_planar:
            (self.early if is_early else self.late).insert(0, layer)
            return True
        is_late_too = has_halo and any(
            each.map is layer.result for each in reader.epilogue.operands
        )
        if (
            is_gate
            or is_late_too
            or isinstance(reader, Mean)
            or any(any(x.doublings) for x in pieces)
        ):
            return False
        if has_halo and (self.ring_reader or reader in self.early):
            return False
        if not self._has_room(layer) or (is_early and not _is_cheap(layer)):
            return False
        self.ring_reader = reader if has_halo else self.ring_reader
        (self.early if is_early else self.late).insert(0, layer)
        return True

    def _has_room(self, layer: Layer) -> bool:
        if (
            len(self.layers) >= _MAX_LAYERS
            or len(self.inputs) + len(pieces_of(layer)) > _MAX_TENSORS
        ):
            return False
        if isinstance(layer, Mean) or (isinstance(layer, Winograd) and self.winograd):
            return False
        weights = list(filter(None, map(_weight_count, [layer, *self.layers])))
        if isinstance(layer, Depthwise | MaxPool):
            # The threads may share out a deep product by its channels, and each would repeat this.
            return not any(_is_deep(each) for each in self.layers)
        return (
            not _weight_count(layer) or len(weights) < 2 or sum(weights) <= costs.MOST_BLOCK_WEIGHTS
        )


def _weight_count(layer: Layer) -> int:
    if isinstance(layer, Winograd):
        return int(layer.weights.size) // 9 * (layer.tile + 2) ** 2
    return int(layer.weights.size) if isinstance(layer, Product) else 0


def _is_deep(layer: Layer) -> bool:
    return (
        isinstance(layer, Product)
        and layer.result.extent.typical_pixels < layer.result.channels / 2
    )


def _is_cheap(layer: Layer) -> bool:
    if isinstance(layer, Product):
        return sum(layer.source.blocks) <= costs.MOST_REPEATED_DEPTH
    return not isinstance(layer, Winograd)


def grouped(layers: Sequence[Layer]) -> list[Block]:
    """`layers` come in the order in which they can run, and so do the blocks."""
    reads = [(map_, x) for x in layers for map_ in dict.fromkeys(p.map for p in pieces_of(x))]
    counts, readers = Counter(map_ for map_, _ in reads), dict(reads)
    blocks: dict[Layer, Block] = {}
    for layer in reversed(layers):
        reader = readers[layer.result] if counts[layer.result] == 1 else None
        joins = reader is not None and blocks[reader].takes(layer, reader)
        blocks[layer] = blocks[reader] if reader and joins else Block([layer])
    return list(dict.fromkeys(blocks.values()))[::-1]
