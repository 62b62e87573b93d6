"""Finds DequantizeLinear → Resize → QuantizeLinear with constant per-tensor 8-bit parameters."""

from dataclasses import dataclass

import numpy as np
from torch_mlir import ir

from mlir_resize.frontends import onnx
from mlir_resize.frontends.operands import Operands, is_none
from mlir_resize.frontends.users import only_user
from mlir_resize.torch_types import TensorType, most_refined, op_name, producer
from resize_core.arithmetic import is_known
from resize_core.quantisation import Encoding, Requantisation

_REALS = {"f32": np.float32, "f16": np.float16}


@dataclass(frozen=True)
class Chain:
    dequantize: ir.Operation
    resize: ir.Operation
    quantize: ir.Operation
    change: Requantisation


def chain_around(resize: ir.Operation) -> Chain | None:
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
    return Chain(dequantize, resize, quantize, Requantisation(source, target))


def chain_before(quantize: ir.Operation) -> Chain | None:
    if op_name(quantize) != "onnx.QuantizeLinear" or not len(quantize.operands):
        return None
    resize = producer(most_refined(quantize.operands[0]))
    return None if resize is None else chain_around(resize)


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
    unsigned, zero_point = type_.element == "ui8", int(numbers[1]) if len(given) == 2 else 0
    return Encoding(
        float(numbers[0]), zero_point - 128 * unsigned, unsigned, np.dtype(_REALS[real])
    )
