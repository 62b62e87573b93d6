"""Works out the sizes of maps. Equal lengths are one object, so that most need no check."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from mlir_resize.targets.cpu.network.maps import Extent
from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MAX_ELEMENTS, MatchFailure
from resize_core.quantities import Condition, Quantity, equal, is_int
from resize_core.spec import RunTimeCheck, checks_of


@dataclass
class Extents:
    _lengths: dict[Hashable, Quantity] = field(default_factory=dict)
    _checks: dict[Hashable, RunTimeCheck] = field(default_factory=dict)

    def convolved(
        self, extent: Extent, taps: tuple[ConvolutionAxis, ...]
    ) -> tuple[Extent, tuple[RunTimeCheck, ...]]:
        lengths, checks = [], list[RunTimeCheck]()
        for length, axis in zip((extent.height, extent.width), taps, strict=True):
            if axis.shortest > 1:
                checks += self.at_least(length, axis.shortest, "its input is too short")
            key = id(length), axis.reach - sum(axis.pads), axis.stride, axis.transposed
            if is_int(length) or key[1:3] == (1, 1):
                lengths.append(axis.out_length(length) if is_int(length) else length)
            else:
                lengths.append(self._lengths.setdefault(key, axis.out_length(length)))
        rows, columns = (
            a.out_length(max(n, a.shortest)) for a, n in zip(taps, extent.typical, strict=True)
        )
        if rows * columns > MAX_ELEMENTS:
            raise MatchFailure("its result is too large")
        return Extent(extent.batch, lengths[0], lengths[1], (rows, columns)), tuple(checks)

    def doubled(self, extent: Extent, doublings: tuple[int, int]) -> Extent:
        height, width = (
            n * 2**count
            if is_int(n) or not count
            else self._lengths.setdefault((id(n), count), n * 2**count)
            for n, count in zip((extent.height, extent.width), doublings, strict=True)
        )
        typical = extent.typical[0] << doublings[0], extent.typical[1] << doublings[1]
        return Extent(extent.batch, height, width, typical)

    def at_least(self, length: Quantity, least: int, message: str) -> tuple[RunTimeCheck, ...]:
        return self._check((id(length), least), length >= least, "a convolution", message)

    def alike(
        self, a: Extent, b: Extent, name: str, only_the_batch: bool = False
    ) -> tuple[RunTimeCheck, ...]:
        pairs = [(a.batch, b.batch), (a.height, b.height), (a.width, b.width)]
        message = name, "its operands differ in shape"
        checks = (
            self._check(frozenset((id(x), id(y))), equal(x, y), *message)
            for x, y in pairs[: 1 if only_the_batch else 3]
        )
        return sum(checks, ())

    def _check(self, key: Hashable, holds: Condition, *message: str) -> tuple[RunTimeCheck, ...]:
        return tuple(self._checks.setdefault(key, each) for each in checks_of(holds, *message))
