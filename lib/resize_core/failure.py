"""The one way to decline an op, and the limits past which every target does."""

MAX_LENGTH = 2**25
"""The longest resized axis: eleven minutes of audio at 48 kHz."""

MAX_TABLE_ENTRIES = 2**26
"""The most outputs × taps along one axis."""

MAX_ELEMENTS = 2**48
"""The most elements in a tensor, which is more than an address space holds."""


class MatchFailure(Exception):
    """Says what was found, what is needed and, where there is one, the way out."""


def check_table_size(outputs: int, taps: int) -> None:
    if outputs * taps > MAX_TABLE_ENTRIES:
        raise MatchFailure(
            f"a table of {outputs} outputs × {taps} taps is past the limit of "
            f"{MAX_TABLE_ENTRIES} entries; resize in pieces or in two steps"
        )
