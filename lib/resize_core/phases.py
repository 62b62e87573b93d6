"""One axis of any convolution, as plain convolutions at stride 1 between two periodic tables.

    input ─ planes ─ products, which alone mix channels ─ outputs, interleaved

Each position takes `step` inputs and gives one element for each of `outputs`. A stride is several
planes, and a transposed convolution or a pixel shuffle is several outputs. Winograd's minimal
filters (Lavin and Gray, 2016) have several of both, and fewer products for each output.
"""

from dataclasses import dataclass, replace
from typing import TypeAlias

from resize_core.convolutions import ConvolutionAxis

Combination: TypeAlias = tuple[tuple[int, float], ...]
"""A weighted sum: the index of each term, and its factor."""


@dataclass(frozen=True)
class Tap:
    plane: int
    shift: int
    """How many positions further on the tap reads its plane."""
    weights: Combination
    """The tap's weight, as a sum of the convolution's own weights."""


@dataclass(frozen=True)
class Product:
    taps: tuple[Tap, ...]
    has_bias: bool = True
    pixel: int = 0
    """The product's place in a block of the pixel shuffle."""

    @property
    def reads(self) -> tuple[tuple[int, int], ...]:
        """Products that agree in this can share their loads."""
        return tuple((tap.plane, tap.shift) for tap in self.taps)


@dataclass(frozen=True)
class Phases:
    step: int
    origin: int
    """The input at which position 0 starts. Before the first input and past the last are zeros."""
    planes: tuple[Combination, ...]
    """Each plane as a sum of inputs, which are counted from a position's start."""
    products: tuple[Product, ...]
    outputs: tuple[Combination, ...]
    """Each output as a sum of products."""

    @property
    def halo(self) -> int:
        """The positions past its own that a product reads."""
        return max(tap.shift for product in self.products for tap in product.taps)

    @property
    def window(self) -> int:
        """The inputs that the planes of one position read."""
        return 1 + max(index for plane in self.planes for index, _ in plane)

    @property
    def keeps_input(self) -> bool:
        return self.step == 1 and self.planes == (_one(0),)


def _one(index: int) -> Combination:
    return ((index, 1.0),)


def direct(axis: ConvolutionAxis) -> Phases:
    """The form that multiplies each weight once for each input and output that it joins."""
    places = [divmod(tap * axis.dilation, axis.stride) for tap in range(axis.count)]
    if not axis.transposed:
        planes = sorted({phase for _, phase in places})
        taps = (Tap(planes.index(phase), at, _one(n)) for n, (at, phase) in enumerate(places))
        products = (Product(tuple(taps)),)
        return Phases(axis.stride, -axis.pads[0], tuple(map(_one, planes)), products, (_one(0),))
    back, phases = places[-1][0], range(axis.stride)
    backwards = [(n, back - at, phase) for n, (at, phase) in enumerate(places)][::-1]
    by_phase = (
        Product(tuple(Tap(0, shift, _one(n)) for n, shift, own in backwards if own == phase))
        for phase in phases
    )
    return Phases(1, -back, (_one(0),), tuple(by_phase), tuple(map(_one, phases)))


# F(2, 2) and F(2, 3) as planes, weights and outputs. In these two, an output is made only of inputs
# in its own window, so that a NaN spreads no further than it does in the direct form.
_MINIMAL_FILTERS: dict[int, tuple[tuple[Combination, ...], ...]] = {
    2: (
        (((0, 1), (1, -1)), _one(1), ((2, 1), (1, -1))),
        (_one(0), ((0, 1), (1, 1)), _one(1)),
        (((0, 1), (1, 1)), ((1, 1), (2, 1))),
    ),
    3: (
        (((0, 1), (2, -1)), ((1, 1), (2, 1)), ((2, 1), (1, -1)), ((1, 1), (3, -1))),
        (_one(0), ((0, 0.5), (1, 0.5), (2, 0.5)), ((0, 0.5), (1, -0.5), (2, 0.5)), _one(2)),
        (((0, 1), (1, 1), (2, 1)), ((1, 1), (2, -1), (3, -1))),
    ),
}
# This product is added once to every output.
_BIASED = 1


def winograd(phases: Phases) -> Phases | None:
    """Takes two positions of a direct form at once, if its products have 2 or 3 adjoining taps."""
    count = phases.halo + 1
    adjoining = tuple((0, shift) for shift in range(count))
    is_dense = phases.keeps_input and all(each.reads == adjoining for each in phases.products)
    if not is_dense or count not in _MINIMAL_FILTERS:
        return None
    planes, weights, outputs = _MINIMAL_FILTERS[count]

    def transformed(product: Product, plane: int) -> Product:
        mixed = tuple((product.taps[n].weights[0][0], factor) for n, factor in weights[plane])
        return Product((Tap(plane, 0, mixed),), plane == _BIASED)

    size, old = len(planes), range(len(phases.products))
    products = tuple(transformed(each, plane) for each in phases.products for plane in range(size))
    sums = tuple(tuple((n * size + m, f) for m, f in each) for each in outputs for n in old)
    return Phases(2, phases.origin, planes, products, sums)


def shuffled(phases: Phases, block: int) -> Phases:
    """Each output becomes `block` neighbouring ones, which differ only in their weights."""
    pixels = range(block)
    products = tuple(replace(each, pixel=pixel) for each in phases.products for pixel in pixels)
    outputs = tuple(
        tuple((n * block + pixel, factor) for n, factor in each)
        for each in phases.outputs
        for pixel in pixels
    )
    return replace(phases, products=products, outputs=outputs)
