"""Every number by which a kernel is chosen. No result depends on one.

The unit is one vector instruction, unless a number says otherwise. "Counted" means read off the
inner loop that the emitter writes. "Fitted" means set so that the command beside it finds the
chosen kernel within 15% of the best one.
"""

LOADS = {"broadcast": 0, "contiguous": 1, "repeating": 3, "planar": 4, "strided": 5, "gather": 24}
"""To load one vector of an operand, by how its elements lie in memory. Counted."""
CONVERSION = 2
"""To widen one loaded vector of 8 or 16 bits to f32. Counted."""
EXTRA_PASS = 2.5
"""To store one element, and to load it again in another dispatch. Fitted: `resize-bench chains`."""

# The row nest. Fitted: `resize-bench forms`.
ROW_START = 4
"""Scalar instructions to start one row."""
CACHED_ROW_START = 12
"""Scalar instructions to start one row, and to find its inputs in the cache of rows."""
CACHED_ROW_STORE = 0.25
"""For each output vector, on top of one load per tap."""
STORE_BURSTS = 0.45
"""For each element of a large output that is stored in bursts, between which memory idles."""
LARGE_OUTPUT = 2**21
"""The elements from which an output leaves the L2 cache and so waits for its stores."""

# The column nest. Counted, for one vector of columns.
FLOAT_BLEND, CONVERTING_BLEND = 1.5, 3
"""For each tap across rows: in f32, and from a type that has to be widened."""
FIXED_BLEND, SATURATING_BLEND = 0.65, 0.9
"""The same in fixed point: with weights that are not negative, and with any."""
COLUMN_TAP = 1.5
"""For each tap along the row, without the load of its weight, which a pixel's channels share."""
TRANSPOSE_IN, TRANSPOSE_OUT = 4, 5
"""For one 32-bit word of each row."""
RECORD = 4
"""To read the first input and the shift of one output pixel."""
BLOCK_START = 24
"""Scalar instructions, for each row, to start a block of rows."""

# Convolutions, in cycles. The first four are those of Zen 3 and of Skylake, by their manuals.
FMAS_PER_CYCLE, LOADS_PER_CYCLE, FMA_LATENCY = 2, 2, 4
UNALIGNED_LOAD = 1.5
"""Loads for a vector that starts anywhere, and so often lies in two cache lines."""
TAP_START, SUMS_START, PASS_ROW_START = 2, 12, 5
"""To start one tap, one block of sums, and one row of staging or finishing. Counted."""
COPY, TRANSFORM = 1.5, 2.5
"""For a vector that is copied, and for one of a plane. Fitted: `resize-bench networks`."""
WEIGHT_FETCH = 0.2
"""To fetch one weight from beyond the L2 cache, which each tile does once. Fitted likewise."""
PACKING = 3
"""For each term of a weight that is packed in every call. Fitted: `resize-bench backend`."""
SUMS = {
    16: ((4, 3), (6, 2), (3, 4), (2, 6), (1, 8)),
    32: ((8, 3), (12, 2), (6, 4), (4, 4), (3, 6), (2, 8), (1, 8)),
}
"""By the number of registers: the output channels and vectors of sums that leave room for loads."""
TILE_FLOATS, FEWEST_VECTORS, MOST_POSITIONS = 64 * 1024, 9, 1536
"""A tile's planes and sums fill half of a small L2 cache, as far as these two bounds allow."""
TILE_SHARES = (1, 0.75, 1.34)
"""Of that size. Another one may fit the map better."""
TYPICAL_LENGTHS = {1: 4096, 2: 64, 3: 32}
"""What a length that is known only at run time is taken for, by the number of spatial axes."""

# Moving a convolution across a resize, in IREE's multiplications. Fitted: `resize-bench blocks`.
IREE_PRODUCTS_PER_CYCLE = 1
"""In vectors. It turns the cycles of a kernel into that unit."""
RESIZING, RESIZING_IN_LINALG, STORING = 6, 40, 6
"""For each element: to resize it in a kernel or without, and to store it for another dispatch."""
SHIFTING = 5
"""For each tap of a convolution, in a shifted sum."""
LEAST_GAIN, LEAST_ROUGH_GAIN = 1.05, 1.25
"""What a move has to promise: by the kernel's own estimate, and by a count of multiplications."""

# Samplers. Fitted: `resize-bench samplers`.
POINTS, CHUNK_START = 60, 40
"""For one vector of points without their operands, and to start a chunk of them. Counted."""
MOST_POINTS, TYPICAL_POINTS = 512, 100
"""In a chunk, and in a row whose length is known only at run time."""
SAMPLES_PER_COPIED_PIXEL, FEWEST_COPIED_CHANNELS = 0.25, 8
"""From these on, a copy with the channels side by side pays."""
COPIED_BLOCK, BOX_BLOCK, BLOCK_VECTORS = 16, 32, 4
"""The channels that are taken at once: in a copy, for boxes, and as vectors in place."""
ROWS_AHEAD, HEIGHT_PER_ROW_AHEAD = 8, 16
"""How far below a point its plane is prefetched at most. A small plane gets less."""
PLANES_AHEAD = 2
"""How far ahead planes are prefetched, where each has few points."""
ELEMENTS_AHEAD = 512
"""How far ahead the grid and the output are prefetched."""

WORKGROUPS_PER_THREAD = 4
"""Where they need no memory of their own. More even out a thread that starts late."""
