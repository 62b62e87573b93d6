"""The CPU that a kernel is tuned for. Without `features`, any kernel is right on any CPU."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from mlir_resize.targets.cpu.levels import BYTE_SHUFFLES, DOTS, Dot

LANES = (4, 8, 16)


@dataclass(frozen=True)
class Machine:
    register_bits: int
    registers: int
    permutes_two_vectors: bool
    """Whether one instruction picks any lanes from two registers. Elsewhere that takes three."""
    multiplies_pairs: bool
    """Whether one instruction adds two neighbouring 16-bit products, as x86's pmaddwd does."""
    dots: tuple[Dot, ...] = ()
    """The integer products that a quantised network may use."""
    byte_shuffle: str | None = None

    @staticmethod
    def of(triple: str, lanes: int) -> "Machine":
        is_x86 = triple.startswith(("x86_64", "i386", "i686"))
        return SSE if is_x86 and lanes == 4 else Machine.with_lanes(lanes)

    @staticmethod
    def with_lanes(lanes: int) -> "Machine":
        return {4: NEON, 8: AVX2, 16: AVX512}[lanes]

    def having(self, features: Collection[str], form: str) -> "Machine":
        """Adds the instructions of these features. A `form` that names one gets it on any CPU."""

        def intrinsic(names: Mapping[tuple[int, str], str]) -> str | None:
            own = {(self.register_bits, each) for each in features}
            return next((name for key, name in names.items() if key in own), None)

        every = [replace(dot, intrinsic=intrinsic(names)) for dot, names in DOTS.items()]
        usual = [x for x in every if x.intrinsic and x.name != form]
        dots = (*(each for each in every if each.name == form), *usual)
        return replace(self, dots=dots, byte_shuffle=intrinsic(BYTE_SHUFFLES))

    def lanes(self, element_bits: int = 32) -> int:
        return self.register_bits // element_bits


NEON = Machine(128, 32, permutes_two_vectors=False, multiplies_pairs=False)
SSE = Machine(128, 16, permutes_two_vectors=False, multiplies_pairs=True)
AVX2 = Machine(256, 16, permutes_two_vectors=False, multiplies_pairs=True)
AVX512 = Machine(512, 32, permutes_two_vectors=True, multiplies_pairs=True)
