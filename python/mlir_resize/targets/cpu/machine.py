"""The CPU that a kernel is tuned for. Any kernel is right on any CPU; this only sets its costs."""

from dataclasses import dataclass

LANES = (4, 8, 16)


@dataclass(frozen=True)
class Machine:
    name: str
    register_bits: int
    permutes_two_vectors: bool
    """Whether one instruction picks any lanes from two registers. Elsewhere that takes three."""

    @staticmethod
    def with_lanes(lanes: int) -> "Machine":
        return {4: NEON, 8: AVX2, 16: AVX512}[lanes]

    def lanes(self, element_bits: int = 32) -> int:
        return self.register_bits // element_bits


NEON = Machine("NEON", 128, permutes_two_vectors=False)
AVX2 = Machine("AVX2", 256, permutes_two_vectors=False)
AVX512 = Machine("AVX-512", 512, permutes_two_vectors=True)
