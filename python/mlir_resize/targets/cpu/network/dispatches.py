"""Groups the layers that run band by band in one dispatch, so that their maps stay in the cache.

    early layers ─ ring of the latest rows ─ a layer with a halo ─ late layers ─ memory

All late layers make the same rows. The early ones make the rows that the ring still lacks, so no
row is made twice. A dispatch need not have early layers.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.network.layer import Effort, Layer
from mlir_resize.targets.cpu.network.maps import Map

_MAX_LAYERS, _MAX_TENSORS = 16, 16


@dataclass(eq=False)
class Dispatch:
    late: list[Layer]
    end: str
    """Why its last layer does not join the dispatch behind it."""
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
        maps = (piece.map for each in self.layers for piece in each.reads)
        return list(dict.fromkeys(each for each in maps if each not in own))

    @property
    def split_by_channels(self) -> Layer | None:
        """The layer whose output channels the threads may share out, if the rest allows that."""
        *before, last = self.layers
        while before and last.FOLLOWS_BLOCKS and _reads_all_of(last, before[-1]):
            *before, last = before
        # Each thread repeats the layers before it. Beside a deep product, a window is cheap.
        is_deep = _is_plain_product(last) and last.result.channels >= costs.DEEP_CHANNELS
        repeatable = (Effort.COPY, Effort.WINDOW) if is_deep else (Effort.COPY,)
        is_cheap = all(each.EFFORT in repeatable for each in before)
        return last if is_cheap and last.SPLITS_BY_CHANNELS else None

    def obstacle(self, layer: Layer, reader: Layer) -> str | None:
        """Why a layer, whose result only `reader` reads, cannot join in front."""
        if layer.result.is_planar:
            # Gathered planes have the layout of a band, and so exist nowhere else.
            return None if reader.is_pointwise else "the next layer gathers windows from its planes"
        has_halo, is_early = _has_halo(layer, reader), self._is_early(layer, reader)
        pairs = zip(reader.operands, reader.recipe.gates, strict=True)
        gates = [is_gate for each, is_gate in pairs if each.map is layer.result]
        if any(gates) or layer.TAKES_WHOLE_IMAGES or reader.TAKES_WHOLE_IMAGES:
            return "it or the next layer works on whole images"
        is_doubled = any(any(x.doublings) for x in reader.reads if x.map is layer.result)
        if is_doubled or (has_halo and (gates or reader.taps[0].transposed)):
            return "the next layer reads its rows at another pace"
        if has_halo and (self.ring_reader or reader in self.early):
            return "the next dispatch has a halo already"
        if is_early and not layer.is_cheap:
            return "the next layer has a halo, whose rows two threads would both have to make"
        return self._lack_of_room(layer)

    def add(self, layer: Layer, reader: Layer) -> None:
        (self.early if self._is_early(layer, reader) else self.late).insert(0, layer)
        self.ring_reader = reader if _has_halo(layer, reader) else self.ring_reader

    def _is_early(self, layer: Layer, reader: Layer) -> bool:
        return _has_halo(layer, reader) or reader in self.early

    def _lack_of_room(self, layer: Layer) -> str | None:
        if len(self.layers) >= _MAX_LAYERS or len(self.inputs) + len(layer.reads) > _MAX_TENSORS:
            return "the next dispatch is full"
        if layer.unit > 1 and any(each.unit > 1 for each in self.late):
            return "the next dispatch has its own tiles"
        products = (each.result for each in self.layers if _is_plain_product(each))
        is_deep = any(each.extent.typical_pixels < each.channels / 2 for each in products)
        if layer.EFFORT is Effort.WINDOW and is_deep:
            return "threads share out the next product by its channels, and each would repeat this"
        weights = [each.weight_count for each in (layer, *self.layers) if each.weight_count]
        if layer.weight_count and weights[1:] and sum(weights) > costs.MOST_DISPATCH_WEIGHTS:
            return "its weights would not stay in the cache beside those of the next layers"
        return None


def _has_halo(layer: Layer, reader: Layer) -> bool:
    return not reader.is_pointwise and any(x.map is layer.result for x in reader.pieces)


def _reads_all_of(layer: Layer, earlier: Layer) -> bool:
    return layer.source.map is earlier.result and layer.source.blocks == earlier.result.blocks


def _is_plain_product(layer: Layer) -> bool:
    return layer.EFFORT is Effort.PRODUCT and layer.is_pointwise


def grouped(layers: Sequence[Layer]) -> list[Dispatch]:
    """`layers` come in the order in which they can run, and so do the dispatches."""
    readers = defaultdict[Map, dict[Layer, None]](dict)
    for layer in layers:
        for piece in layer.reads:
            readers[piece.map][layer] = None
    dispatches: dict[Layer, Dispatch] = {}
    for layer in reversed(layers):
        own = list(readers[layer.result])
        end = f"{len(own)} layers read its result"
        if len(own) != 1 or (end := dispatches[own[0]].obstacle(layer, own[0]) or ""):
            dispatches[layer] = Dispatch([layer], end)
        else:
            dispatches[layer] = dispatches[own[0]]
            dispatches[layer].add(layer, own[0])
    return list(dict.fromkeys(dispatches.values()))[::-1]
