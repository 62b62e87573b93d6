"""Folds a pad into the convolutions and max pools behind it. Exporters write uneven pads so."""

import math
from dataclasses import replace

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Graph, Record


def fold(graph: Graph) -> None:
    for node, pad in graph.find(records.Pad):
        amounts = [amount for pair in pad.pads for amount in pair]
        if any(amounts[:4]) or min(amounts, default=-1) < 0:
            continue
        for reader in node.readers:
            is_input = reader.inputs.count(node.output) == 1 and reader.inputs[0] is node.output
            if is_input and reader.block == node.block and (own := _padded(reader.record, pad)):
                reader.reread(own, [pad.input, *reader.inputs[1:]])
                graph.absorb(reader, [node])


def _padded(record: Record | None, pad: records.Pad) -> Record | None:
    spatial = pad.pads[2:]
    match record:
        case records.Convolution(taps=taps) if pad.fill == 0 and not taps[0].transposed:
            grown = (
                replace(axis, pads=(axis.pads[0] + before, axis.pads[1] + after))
                for axis, (before, after) in zip(taps, spatial, strict=True)
            )
            return replace(record, input=pad.input, taps=tuple(grown))
        case records.Pool(takes_maximum=True, pads=tuple(own), rounds_up=False):
            added = [pair[side] for side in (0, 1) for pair in spatial]
            if pad.fill == -math.inf and len(own) in (0, len(added)):
                pads = map(sum, zip(own or [0] * len(added), added, strict=True))
                return replace(record, input=pad.input, pads=tuple(pads))
    return None
