"""Pools of any rank, as an explicit pad and windows that lie wholly inside the padded tensor.

torch-mlir is right only where the pads are even and the last window is not cut short.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mlir_resize.mends.sums import LONGEST_CHAIN
from mlir_resize.torch_ir.lengths import Length, larger, require_at_most, smaller, static
from mlir_resize.torch_ir.tensors import TorchTensor, where
from resize_core.failure import MatchFailure

_MOST_OVERHANG = 32


@dataclass(frozen=True)
class PoolWindow:
    """A pool along one axis."""

    axis: int
    length: Length
    size: int
    stride: int
    dilation: int
    before: Length
    after: Length
    rounds_up: bool
    """A last window may then reach past the pad, as long as it starts before the pad does."""

    @property
    def reach(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def count(self) -> Length:
        room = self.length + (self.before + self.after - self.reach + self.stride)
        if not self.rounds_up:
            return room // self.stride
        latest = self.length + (self.before + self.stride - 1)
        return smaller(room + (self.stride - 1), latest) // self.stride

    @property
    def overhang(self) -> int:
        """How far past the pad the last window reaches, or for a dynamic length may reach."""
        if not self.rounds_up:
            return 0
        padded = self.length + self.before + self.after
        exact = static((self.count - 1) * self.stride + self.reach - padded)
        return self.stride - 1 if exact is None else max(exact, 0)

    @property
    def is_plain(self) -> bool:
        """Whether aten's pools take these pads, and need no `ceil_mode`."""
        pad = static(self.before)
        is_even = pad is not None and pad == static(self.after) and 2 * pad <= self.size
        if pad and (static(self.length) is None or static(self.count) == 1):
            return False
        if is_even and self.rounds_up and isinstance(self.length, int):
            return self.count == (self.length + 2 * self.before - self.reach) // self.stride + 1
        return is_even and not (self.rounds_up and (self.stride > 1 or pad))

    def places(self, taps: Length) -> TorchTensor:
        """The elements of the padded axis that each window's first taps read, as [window, tap]."""
        starts = TorchTensor.counting(self.count) * self.stride
        return starts.unsqueezed(1) + TorchTensor.counting(taps) * self.dilation

    def taps(self, padded: TorchTensor) -> Iterator[TorchTensor]:
        """The first element of every window, then the second, and so on."""
        count = self.count
        for start in range(0, self.reach, self.dilation):
            yield padded.sliced(self.axis, start, count, self.stride)


def _same_pads(length: Length, reach: int, stride: int, is_lower: bool) -> tuple[Length, Length]:
    """ONNX's pads for ceil(length / stride) windows."""
    total = larger(reach - 1 - ((length - 1) % stride if stride > 1 else 0), 0)
    before = (total + int(is_lower)) // 2
    return before, total - before


def windows_of(
    x: TorchTensor,
    sizes: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    pads: Sequence[int] | str,
    rounds_up: bool,
) -> list[PoolWindow]:
    """`pads` lists those before each axis and then those after, or is ONNX's name of a rule."""
    rank, windows = len(sizes), []
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    amounts = [0] * 2 * rank if isinstance(pads, str) or not pads else pads
    if not 0 < rank == len(strides) == len(dilations) == len(amounts) / 2 < x.rank:
        raise MatchFailure("its kernel, strides, dilations and pads do not fit its input's rank")
    if min(*sizes, *strides, *dilations) < 1 or min(amounts) < 0:
        raise MatchFailure("it has a negative pad, or a kernel, stride or dilation below 1")
    if isinstance(pads, str) and pads not in ("VALID", "SAME_UPPER", "SAME_LOWER"):
        raise MatchFailure(f'its padding is "{pads}"')
    is_same = pads in ("SAME_UPPER", "SAME_LOWER")
    for number, (size, stride, dilation) in enumerate(zip(sizes, strides, dilations, strict=True)):
        axis = x.rank - rank + number
        length, reach = x.length(axis), (size - 1) * dilation + 1
        pair: tuple[Length, Length] = amounts[number], amounts[rank + number]
        if is_same:
            pair = _same_pads(length, reach, stride, pads == "SAME_LOWER")
        window = PoolWindow(axis, length, size, stride, dilation, *pair, rounds_up and not is_same)
        if not is_same:
            require_at_most(1, window.count, "the input of a pool is shorter than its window")
        windows.append(window)
    return windows


def _padded(x: TorchTensor, windows: Sequence[PoolWindow], fill: float) -> TorchTensor:
    return x.padded([(each.before, each.after + each.overhang) for each in windows], fill)


def _by_aten(
    kind: str, x: TorchTensor, windows: Sequence[PoolWindow], fill: float, *options: object
) -> TorchTensor:
    is_plain = all(each.is_plain for each in windows)
    pads = [static(each.before) or 0 if is_plain else 0 for each in windows]
    x = x if is_plain else _padded(x, windows, fill)
    for each, pad in zip(windows, pads, strict=True):
        # Elements that no window reaches make IREE fail over three axes, or beside a single window.
        if (count := static(each.count)) and not pad and (len(windows) == 3 or count == 1):
            x = x.sliced(each.axis, 0, (count - 1) * each.stride + each.reach)
    if all(isinstance(each.length, int) and each.count == 1 for each in windows):
        # IREE takes a pool with one window for a global one, whatever its size and its pads are.
        for each in windows:
            x = x.sliced(each.axis, 0, each.size, each.dilation)
        return x.reduced("amax" if kind == "max" else "mean", [each.axis for each in windows])
    shape = list(x.shape)
    for each, pad in zip(windows, pads, strict=True):
        length = shape[each.axis]
        shape[each.axis] = length and (length + 2 * pad - each.reach) // each.stride + 1
    sizes, strides = [each.size for each in windows], [each.stride for each in windows]
    y = x.apply(f"{kind}_pool{len(windows)}d", sizes, strides, pads, *options, shape=tuple(shape))
    for each in windows:
        if each.rounds_up and each.after + each.overhang >= each.reach:
            y = y.sliced(each.axis, 0, each.count)
    return y


def maxima(x: TorchTensor, windows: Sequence[PoolWindow]) -> TorchTensor:
    if len(windows) > 3:
        return maxima_with_places(x, x, windows)[0]
    return _by_aten("max", x, windows, -math.inf, [each.dilation for each in windows], False)


def maxima_with_places(
    x: TorchTensor, places: TorchTensor, windows: Sequence[PoolWindow]
) -> tuple[TorchTensor, TorchTensor]:
    """`places` numbers the elements from 0. The first of equal maxima wins, and the last NaN."""
    x, places = _padded(x, windows, -math.inf), _padded(places, windows, -1)
    for window in reversed(windows):
        (x, places), *others = zip(window.taps(x), window.taps(places), strict=True)
        for value, place in others:
            wins = (value > x) | value.differs_from(value) | (places < 0)
            x, places = where(wins, value, x), where(wins, place, places)
    return x, places


def adaptive_maxima(
    x: TorchTensor, places: TorchTensor | None, axis: int, count: Length
) -> tuple[TorchTensor, TorchTensor | None]:
    """The maxima of `count` windows along one axis. A short window repeats its last element."""
    length = x.length(axis)
    size, numbers = (length + (count - 1)) // count + 1, TorchTensor.counting(count).to("si64")
    firsts = (numbers * length).apply("floor_divide.Scalar", count).unsqueezed(1)
    lasts = ((numbers + 1) * length - 1).apply("floor_divide.Scalar", count).unsqueezed(1)
    taps = firsts + TorchTensor.counting(size).to("si64")
    sources = where(taps > lasts, lasts, taps).reshaped([count * size])
    lengths = [*x.lengths[:axis], count, size, *x.lengths[axis + 1 :]]
    values = x.taken(axis, sources).reshaped(lengths)
    best = values.reduced("amax", [axis + 1])
    if places is not None:
        places = places.taken(axis, sources).reshaped(lengths)
        first = where(values.equals(best), places, 2**62).reduced("amin", [axis + 1])
        last_nan = where(values.differs_from(values), places, -1).reduced("amax", [axis + 1])
        places = where(last_nan < 0, first, last_nan).squeezed(axis + 1)
    return best.squeezed(axis + 1), places


def _reduced(
    name: str, padded: TorchTensor, window: PoolWindow, taps: Length, last: Length | None = None
) -> TorchTensor:
    """Gathers the first taps of each window, and reduces them. Those past `last` read that."""
    axis, places = window.axis, window.places(taps)
    places = (places if last is None else places.clamped(None, last)).reshaped(
        [window.count * taps]
    )
    lengths = [*padded.lengths[:axis], window.count, taps, *padded.lengths[axis + 1 :]]
    return padded.taken(axis, places).reshaped(lengths).reduced(name, [axis + 1]).squeezed(axis + 1)


def means(x: TorchTensor, windows: Sequence[PoolWindow]) -> TorchTensor:
    """Each window's sum, divided by its full size wherever it lies."""
    if max(each.overhang for each in windows) > _MOST_OVERHANG:
        return _means_of_overlong_windows(x, windows)
    if size_of(windows) > LONGEST_CHAIN and any(static(each.count) != 1 for each in windows):
        return _means_of_large_windows(x, windows)
    if len(windows) <= 3 and all(each.dilation == 1 for each in windows):
        return _by_aten("avg", x, windows, 0.0, False, True, *[None] * (len(windows) > 1))
    x = _padded(x, windows, 0.0)
    for each in windows:
        # As a sum of slices, this would make IREE keep the whole input on the stack.
        x = _reduced("mean", x, each, each.size)
    return x


def _means_of_large_windows(x: TorchTensor, windows: Sequence[PoolWindow]) -> TorchTensor:
    """One axis after the other, since a pool adds all its taps in one chain."""
    x = _padded(x, windows, 0.0)
    for each in reversed(windows):
        if each.size > LONGEST_CHAIN or each.dilation > 1 or len(windows) > 3:
            x = _reduced("mean", x, each, each.size)
            continue
        whole = [PoolWindow(n.axis, x.length(n.axis), 1, 1, 1, 0, 0, False) for n in windows]
        own = replace(each, length=x.length(each.axis), before=0, after=0, rounds_up=False)
        x = means(x, [own if n.axis == each.axis else n for n in whole])
        x = x.sliced(each.axis, 0, each.count)
    return x


def _means_of_overlong_windows(x: TorchTensor, windows: Sequence[PoolWindow]) -> TorchTensor:
    """Some models take a global mean by a window of 1280×1280 that `ceil_mode` cuts short.

    Padding the map to that size would take far longer than the whole model. So a window has no more
    taps than its axis has elements, and those past the end all read one zero.
    """
    x = x.padded([(each.before, each.after + 1) for each in windows], 0.0)
    for each in windows:
        end = each.before + each.length + each.after
        x = _reduced("sum", x, each, smaller(each.size, end), last=end) / each.size
    return x


def averages(x: TorchTensor, windows: Sequence[PoolWindow], counts_pads: bool) -> TorchTensor:
    """Each window's sum, divided by the number of its elements inside the input or its pads."""
    y = means(x, windows)
    for each in windows:
        if each.overhang or not (counts_pads or static(each.before) == static(each.after) == 0):
            first = 0 if counts_pads else each.before
            end = each.before + each.length + (each.after if counts_pads else 0)
            places = each.places(each.size)
            inside = (places >= first).to(y.element) * (places < end).to(y.element)
            share = inside.reduced("sum", [1]).squeezed(1) / each.size
            y = y / share.along(each.axis, y.rank)
    return y


def size_of(windows: Sequence[PoolWindow]) -> int:
    return math.prod(each.size for each in windows)
