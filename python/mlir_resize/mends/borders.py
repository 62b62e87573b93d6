"""Pads by reflection, by repeating the edge or by wrapping round, as gathers.

torch-mlir's own forms need static lengths, and on a circular pad IREE never ends.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from mlir_resize.mends.formulas import Rewrite, constants_in, formula, numbers_in
from mlir_resize.torch_ir.lengths import Length, larger, require_at_most, static
from mlir_resize.torch_ir.operands import scalar
from mlir_resize.torch_ir.tensors import TorchTensor, where
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure

_Pads: TypeAlias = Mapping[int, tuple[Length, Length]]
"""The amounts before and after some axes. A negative one crops."""


def _reflected(places: TorchTensor, length: Length) -> TorchTensor:
    last = length - 1
    return last - abs(places % larger(2 * last, 1) - last)


_SOURCES: dict[str, Callable[[TorchTensor, Length], TorchTensor]] = {
    "reflect": _reflected,
    "edge": lambda places, length: places.clamped(0, length - 1),
    "wrap": lambda places, length: places % length,
}
"""Each mode's rule for which element stands at a place that may be outside the axis."""
_ATEN_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _gathered(x: TorchTensor, pads: _Pads, mode: str, crops_first: bool) -> TorchTensor:
    for axis, (before, after) in pads.items():
        if static(before) == static(after) == 0:
            continue
        length = x.length(axis)
        count = length + (before + after)
        start = larger(-before, 0) if crops_first else 0
        kept = length - (start + larger(-after, 0)) if crops_first else length
        require_at_most(1, kept, f"a pad in mode {mode} has no element to repeat")
        require_at_most(0, count, "a pad crops more than there is")
        if isinstance(count, int) and isinstance(start, int) and isinstance(kept, int):
            first = (static(before) or 0) + start
            places = np.arange(start, start + kept, dtype=np.int32)
            padded = np.pad(places, (max(first, 0), max(count - first - kept, 0)), mode)  # type: ignore[call-overload]
            sources = TorchTensor.of(padded[max(-first, 0) :][:count])
        else:
            sources = _SOURCES[mode](TorchTensor.counting(count) - (before + start), kept) + start
        x = x.taken(axis, sources)
    return x


def _filled(x: TorchTensor, pads: _Pads, fill: TorchTensor | None) -> TorchTensor:
    pairs = [pads.get(axis, (0, 0)) for axis in range(x.rank)]
    number = 0 if fill is None else scalar(fill.value)
    if fill is None or number is not None:
        assert number is not None
        return x.padded(pairs, float(number) if ELEMENTS[x.element].is_float else int(number))
    y = x.padded(pairs)
    for axis, (before, _) in pads.items():
        places = (TorchTensor.counting(y.length(axis)) - before).along(axis, x.rank)
        y = where((places < 0) | (places >= x.length(axis)), fill, y)
    return y


@formula
def onnx_pad(
    x: TorchTensor,
    pads: TorchTensor,
    fill: TorchTensor | None = None,
    axes: TorchTensor | None = None,
    *,
    mode: str = "constant",
) -> TorchTensor:
    amounts = numbers_in(pads, "pads")
    padded = list(map(x.axis, range(x.rank) if axes is None else constants_in(axes, "axes")))
    if len(amounts) != 2 * len(padded) or mode not in ("constant", *_SOURCES):
        raise MatchFailure(f'it has not two pads for each axis, or an unknown mode "{mode}"')
    by_axis = dict(zip(padded, zip(amounts, amounts[len(padded) :], strict=False), strict=True))
    if mode == "constant":
        return _filled(x, by_axis, None if fill is None or 0 in fill.shape else fill)
    return _gathered(x, by_axis, mode, crops_first=True)


def _aten_pad(x: TorchTensor, amounts: Sequence[Length], mode: str) -> TorchTensor:
    pairs = zip(amounts[::2], amounts[1::2], strict=True)
    by_axis = dict(zip(reversed(range(x.rank)), pairs, strict=False))
    return _gathered(x, by_axis, mode, crops_first=mode == "wrap")


def aten_pad_in(mode: str) -> Rewrite:
    return formula(lambda x, amounts: _aten_pad(x, amounts, mode))


@formula
def aten_pad(
    x: TorchTensor, amounts: list[Length], mode: str, fill: float | None
) -> TorchTensor | None:
    if mode in _ATEN_MODES:
        return _aten_pad(x, amounts, _ATEN_MODES[mode])
    pairs = list(zip(amounts[::2], amounts[1::2], strict=True))[::-1]
    return x.padded(pairs, fill or 0)


@formula
def centre_crop_or_pad(
    x: TorchTensor, shape: TorchTensor, *, axes: Sequence[int] = ()
) -> TorchTensor:
    """The odd element of a crop, as of a pad, is at the end."""
    wanted = numbers_in(shape, "shape")
    for axis, length in zip(map(x.axis, axes or range(x.rank)), wanted, strict=True):
        own = x.length(axis)
        lacking = larger(length - own, 0)
        pairs: list[tuple[Length, Length]] = [(0, 0)] * (x.rank - axis)
        pairs[0] = lacking // 2, lacking - lacking // 2
        x = x.padded(pairs).sliced(axis, larger(own - length, 0) // 2, length)
    return x
