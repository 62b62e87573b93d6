"""Puts on each quantiser's result the grid on which its values lie."""

from dataclasses import dataclass

import numpy as np

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Graph, Node
from resize_core.quantisation import Encoding, Requantisation

_REALS = {"f32": np.float32, "f16": np.float16, "!torch.float": np.float32}


def encode(graph: Graph) -> None:
    for node, record in graph.find(records.Quantiser):
        node.output.encoding = _encoding(record, record.input if record.restores else node.output)


def _encoding(record: records.Quantiser, stored: Edge) -> Encoding | None:
    scale, zero = record.scale.number, record.zero_point.number if record.zero_point else 0
    real, unsigned = _REALS.get(record.scale.element), stored.element == "ui8"
    if stored.element not in ("si8", "ui8") or not (real and scale) or zero is None:
        return None
    encoding = Encoding(scale, int(zero) - 128 * unsigned, unsigned, np.dtype(real))
    return encoding if 0 < scale < np.inf and stored.has_rank else None


@dataclass(frozen=True)
class Quantisers:
    dequantize: Node
    quantize: Node
    change: Requantisation


def quantisers_around(node: Node) -> Quantisers | None:
    """The dequantiser before a resize and the quantiser behind it, if both have one scale."""
    record, after = node.find(records.Resizing), node.only_reader
    if not (record and after and (before := record.input.maker)):
        return None
    first, last = before.find(records.Quantiser), after.find(records.Quantiser)
    if not (first and last) or not first.restores or last.restores or last.bounds:
        return None
    source, target = before.output.encoding, after.output.encoding
    return Quantisers(before, after, Requantisation(source, target)) if source and target else None
