"""Finds dequantise → resize → quantise with constant per-tensor 8-bit parameters."""

from dataclasses import dataclass

import numpy as np
from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.chains.users import only_user
from mlir_resize.frontends.operands import Operands
from mlir_resize.ops import records, table
from mlir_resize.torch_ir.types import TensorType, most_refined, producer
from resize_core.quantisation import Encoding, Requantisation
from resize_core.quantities import is_known, known, known_real

_REALS = {"f32": np.float32, "f16": np.float16}


@dataclass(frozen=True)
class Quantisers:
    dequantize: ir.Operation
    quantize: ir.Operation
    change: Requantisation


def quantisers_around(resize: ir.Operation) -> Quantisers | None:
    if not (frontends.is_resize(resize) and len(resize.operands) and len(resize.results) == 1):
        return None
    before, after = producer(most_refined(resize.operands[0])), only_user(resize)
    first, last = (table.find(each, records.Quantiser) for each in (before, after))
    if not (after and first and last) or not first.restores or last.restores or last.bounds:
        return None
    source, target = _encoding(first, stored=first.input), _encoding(last, stored=after.result)
    return Quantisers(before, after, Requantisation(source, target)) if source and target else None


def _encoding(record: records.Quantiser, stored: ir.Value) -> Encoding | None:
    type_ = TensorType.of(stored)
    if type_ is None or type_.element not in ("si8", "ui8") or type_.shape is None:
        return None
    given = record.scale, record.zero_point
    scale, zero = ([0] if each is None else Operands().elements(each) or [] for each in given)
    if not (len(scale) == len(zero) == 1 and is_known(*scale, *zero) and 0 < scale[0] < np.inf):
        return None
    real, unsigned = _REALS.get(TensorType.ranked(record.scale).element), type_.element == "ui8"
    zero_point = known(zero[0]) - 128 * unsigned
    return Encoding(known_real(scale[0]), zero_point, unsigned, np.dtype(real)) if real else None
