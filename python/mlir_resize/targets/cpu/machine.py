"""The CPU that a kernel is tuned for. Any kernel is right on any CPU; this only sets its costs."""

from dataclasses import dataclass

LANES = (4, 8, 16)


@dataclass(frozen=True)
class Machine:
    register_bits: int
    registers: int
    permutes_two_vectors: bool
    """Whether one instruction picks any lanes from two registers. Elsewhere that takes three."""
    multiplies_pairs: bool
    """Whether one instruction adds two neighbouring 16-bit products, as x86's pmaddwd does."""

    @staticmethod
    def of(triple: str, lanes: int) -> "Machine":
        is_x86 = triple.startswith(("x86_64", "i386", "i686"))
        return SSE if is_x86 and lanes == 4 else Machine.with_lanes(lanes)

    @staticmethod
    def with_lanes(lanes: int) -> "Machine":
        return {4: NEON, 8: AVX2, 16: AVX512}[lanes]

    def lanes(self, element_bits: int = 32) -> int:
        return self.register_bits // element_bits


NEON = Machine(128, 32, permutes_two_vectors=False, multiplies_pairs=False)
SSE = Machine(128, 16, permutes_two_vectors=False, multiplies_pairs=True)
AVX2 = Machine(256, 16, permutes_two_vectors=False, multiplies_pairs=True)
AVX512 = Machine(512, 32, permutes_two_vectors=True, multiplies_pairs=True)
