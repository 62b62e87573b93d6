"""Finds DequantizeLinear → Resize → QuantizeLinear with constant per-tensor 8-bit parameters."""

from dataclasses import dataclass

import numpy as np
from torch_mlir import ir

from mlir_resize.chains.users import only_user
from mlir_resize.frontends.onnx import reader as onnx
from mlir_resize.frontends.operands import Operands, is_none
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer
from resize_core.quantisation import Encoding, Requantisation
from resize_core.quantities import is_known, known, known_real

_REALS = {"f32": np.float32, "f16": np.float16}


@dataclass(frozen=True)
class Quantisers:
    dequantize: ir.Operation
    quantize: ir.Operation
    change: Requantisation


def quantisers_around(resize: ir.Operation) -> Quantisers | None:
    if op_name(resize) not in onnx.NAMES or not len(resize.operands) or len(resize.results) != 1:
        return None
    dequantize, quantize = producer(most_refined(resize.operands[0])), only_user(resize)
    if dequantize is None or op_name(dequantize) != "onnx.DequantizeLinear":
        return None
    if quantize is None or op_name(quantize) != "onnx.QuantizeLinear":
        return None
    if len(dequantize.results) != 1 or len(quantize.results) != 1 or not len(dequantize.operands):
        return None
    source = _encoding(dequantize, stored=dequantize.operands[0])
    target = _encoding(quantize, stored=quantize.result)
    if source is None or target is None:
        return None
    return Quantisers(dequantize, quantize, Requantisation(source, target))


def _encoding(op: ir.Operation, stored: ir.Value) -> Encoding | None:
    type_ = TensorType.of(stored)
    if type_ is None or type_.element not in ("si8", "ui8") or type_.shape is None:
        return None
    given = [Operands().elements(each) for each in list(op.operands)[1:] if not is_none(each)]
    numbers = [items[0] for items in given if items and len(items) == 1 and is_known(*items)]
    if len(numbers) != len(given) or len(given) not in (1, 2) or not 0 < numbers[0] < np.inf:
        return None
    real = TensorType.ranked(op.operands[1]).element
    if real not in _REALS:
        return None
    unsigned, zero_point = type_.element == "ui8", known(numbers[1]) if len(given) == 2 else 0
    return Encoding(
        known_real(numbers[0]), zero_point - 128 * unsigned, unsigned, np.dtype(_REALS[real])
    )
