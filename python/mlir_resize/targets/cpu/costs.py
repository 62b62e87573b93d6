"""Every number by which a kernel is chosen. No result depends on one.

The unit is one vector instruction, unless a number says otherwise. "Counted" means read off the
inner loop that the emitter writes. "Fitted" means set so that the command beside it finds the
chosen kernel within 15% of the best one.
"""

LOADS = {"broadcast": 0, "contiguous": 1, "repeating": 3, "planar": 4, "strided": 5, "gather": 24}
"""The cost of loading one vector of an operand, by how its elements lie in memory. Counted."""
WIDEST_SHUFFLED_STRIDE = 4
"""Elements that lie further apart are gathered, and not shuffled out of whole vectors."""
CONVERSION = 2
"""The cost of widening one loaded vector of 8 or 16 bits to f32. Counted."""
EXTRA_PASS = 2.5
"""Storing one element, and loading it again in another dispatch. Fitted: `resize-bench chains`."""

# The row nest. Fitted: `resize-bench forms`.
ROW_START = 4
"""Scalar instructions to start one row."""
CACHED_ROW_START = 12
"""Scalar instructions to start one row, and to find its inputs in the cache of rows."""
CACHED_ROW_STORE = 0.25
"""The cost of each output vector from cached rows, on top of one load per tap."""
STORE_BURSTS = 0.45
"""The cost of each element of a large output that is stored in bursts, with memory idle between."""
LARGE_OUTPUT = 2**21
"""The elements from which an output leaves the L2 cache and so waits for its stores."""

# The column nest. Counted, for one vector of columns.
FLOAT_BLEND, CONVERTING_BLEND = 1.5, 3
"""The cost of each tap across rows: in f32, and from a type that has to be widened."""
FIXED_BLEND, SATURATING_BLEND = 0.65, 0.9
"""The same in fixed point: with weights that are not negative, and with any."""
COLUMN_TAP = 1.5
"""The cost of each tap along the row. A pixel's channels share the load of its weight."""
TRANSPOSE_IN, TRANSPOSE_OUT = 4, 5
"""The cost of transposing one 32-bit word of each row."""
RECORD = 4
"""The cost of reading the first input and the shift of one output pixel."""
BLOCK_START = 24
"""Scalar instructions, for each row, to start a block of rows."""

# Convolutions, in cycles. The first four are those of Zen 3 and of Skylake, by their manuals.
FMAS_PER_CYCLE, LOADS_PER_CYCLE, FMA_LATENCY = 2, 2, 4
UNALIGNED_LOAD = 1.5
"""Loads for a vector that starts anywhere, and so often lies in two cache lines."""
TAP_START, SUMS_START, PASS_ROW_START = 2, 12, 5
"""The cost of starting one tap, one block of sums, and one row of staging or finishing. Counted."""
COPY, TRANSFORM = 1.5, 2.5
"""The cost of copying a vector, and of making one of a plane. Fitted: `resize-bench networks`."""
WEIGHT_FETCH = 0.2
"""The cost of fetching a weight from beyond the L2 cache, once for each tile. Fitted likewise."""
PACKING = 3
"""The cost of each term of a weight that every call packs. Fitted: `resize-bench backend`."""
SUMS = {
    16: ((4, 3), (6, 2), (3, 4), (2, 6), (1, 8)),
    32: ((8, 3), (12, 2), (6, 4), (4, 4), (3, 6), (2, 8), (1, 8)),
}
"""The output channels and vectors of sums that leave room for loads, by the number of registers."""
TILE_FLOATS, FEWEST_VECTORS, MOST_POSITIONS = 64 * 1024, 9, 1536
"""A tile's planes and sums fill half of a small L2 cache, as far as these two bounds allow."""
TILE_SHARES = (1, 0.75, 1.34)
"""The shares of that size that are tried, since another size may fit the map better."""
TYPICAL_LENGTHS = {1: 4096, 2: 64, 3: 32}
"""What a length that is known only at run time is taken for, by the number of spatial axes."""
NOTABLE_SHARE, NOTABLE_MULTIPLICATIONS = 0.1, 10**7
"""A convolution without a kernel gets a warning if it has this much of a model's products."""

# Moving a convolution across a resize, in IREE's multiplications. Fitted: `resize-bench blocks`.
IREE_PRODUCTS_PER_CYCLE = 1
"""The vector products that IREE does in a cycle. This turns a kernel's cycles into that unit."""
RESIZING, RESIZING_IN_LINALG, STORING = 6, 40, 6
"""The cost of resizing an element with a kernel and without, and of storing it for a later one."""
SHIFTING = 5
"""The cost of each tap of a convolution in a shifted sum."""
LEAST_GAIN, LEAST_ROUGH_GAIN = 1.05, 1.25
"""What a move has to promise: by the kernel's own estimate, and by a count of multiplications."""

# Samplers. Fitted: `resize-bench samplers`.
POINTS, CHUNK_START = 60, 40
"""The cost of one vector of points without their operands, and of starting a chunk. Counted."""
MOST_POINTS, TYPICAL_POINTS = 512, 100
"""The most points in a chunk, and the guess for a row whose length is known only at run time."""
SAMPLES_PER_COPIED_PIXEL, FEWEST_COPIED_CHANNELS = 0.25, 8
"""The least samples per pixel, and channels, at which a channels-last copy of the input pays."""
FEWEST_CHANNEL_LANES = 4
"""With fewer channels than this, the lanes of a vector are points."""
COPIED_BLOCK, BOX_BLOCK, BLOCK_VECTORS = 16, 32, 4
"""The channels that are sampled together: in a copy, for boxes, and as vectors in place."""
ROWS_AHEAD, HEIGHT_PER_ROW_AHEAD = 8, 16
"""How far below a point its plane is prefetched at most. A small plane gets less."""
PLANES_AHEAD = 2
"""How far ahead planes are prefetched, where each has few points."""
ELEMENTS_AHEAD = 512
"""How far ahead the grid and the output are prefetched."""

BORDER_WORKGROUPS = 4
"""The workgroups that fill the border of a pad."""
WORKGROUPS_PER_THREAD = 4
"""Extra workgroups let the other threads take over from one that starts late."""

# Sharing out and unrolling. Fitted: `resize-bench kernels`.
WORKGROUP_ELEMENTS = 2**16
"""A workgroup moves enough elements to hide its start, and few enough to leave some for others."""
WIDEST_TILE = 2**14
"""Wider rows are cut even if they need no stack, so that threads can share one long signal."""
WINDOWS_PER_BAND = 16
"""A band reads again the rows that it shares with its neighbour, so it is many windows high."""
BAND_ROWS = 16
"""The rows of a patch that is kept on the stack."""
RECORDS_PER_WORKGROUP = 4096
"""The outputs whose taps one workgroup works out at run time."""
TYPICAL_TAPS = 16
"""A number of taps that is known only at run time is costed as this."""
SWEEP_VECTORS = 4
"""The vectors in one turn of a row's loop: enough independent sums to hide their latency."""
UNROLLED_TAPS = 6
"""A window with more taps gets a loop over them."""
UNROLLED_CHANNELS = 4
"""The input channels in one turn of the microkernel. More would only lengthen the compilation."""
ROWS_PER_HALO = 3
"""A convolution's tile has this many times the rows of its halo, so that few are staged twice."""
MOST_LOADS = 192
"""The loads in one kernel. LLVM's time grows faster than their number does."""
MOST_TAPS_BEFORE_LOOKUP = 4
"""The taps across rows that are blended in place, and not staged, for a lookup."""
UNROLLED_SHUFFLES = 64
"""A row that needs more shuffles than this gets a loop if it can."""
MOST_SHUFFLES = 400
"""The shuffles in one kernel, with which LLVM's time grows."""
MOST_ACCESSES = 160
"""The loads and stores around those shuffles, with which it grows faster."""
UNROLLED_PRODUCTS = 48
"""The vector products of one group of outputs that are written out without a loop."""
STAGE_SHARE, BATCH_ELEMENTS = 7, 128
"""The column nest keeps a seventh of its stack for its copy of the input. It transposes its results
back into rows in batches of 128 elements."""

# Prefetching, since the hardware's own stops at each page. Fitted: `resize-bench kernels`.
OUTPUT_BYTES_AHEAD = 4096
"""How far ahead a resize fetches its output. A store waits for its cache line."""
INPUT_BYTES_AHEAD = 2048
"""How far ahead a resize fetches its input, at least."""
COLUMN_BYTES_AHEAD = 1024
"""How far ahead the column nest fetches each row."""
TYPICAL_GROWTH = 1 / 7
"""A ratio that is known only at run time is taken for that of a photo's thumbnail."""
MOST_PREFETCHED = 256
"""The input elements that the row nest fetches for one output vector, at most."""
BORDER_ELEMENTS_AHEAD = 1024
"""How far ahead the border of a pad is fetched."""

# Networks, whose channels lie in blocks. Fitted: `resize-bench published`.
FEWEST_CONNECTED, DEEP_CHANNELS = 3, 256
"""A network pays for the transposes at its ends from so many convolutions, or with one so deep."""
TYPICAL_PICTURE, MOST_PICTURE_CHANNELS = 448, 4
"""What a run-time side is taken for in a picture, which is a map of at most so many channels."""
MICROKERNEL_ROWS = {16: {2: 6, 1: 10}, 32: {4: 6, 3: 8, 2: 10, 1: 10}}
"""By the number of registers: the rows of the microkernel for each number of vectors."""
WINDOW_PIXELS = {16: 8, 32: 10}
"""The pixels that a depthwise convolution makes at once, by the number of registers."""
MOST_POOLED_AT_ONCE = 16
"""A larger max pool goes along the rows first, and then across them."""
MOST_STEPS_IN_REGISTERS = 6
"""A longer epilogue is a pass of its own over the band, since unrolling it would only spill."""
STEPS = dict.fromkeys(
    ("exp", "expm1", "erf", "tanh", "log1p", "elu", "sigmoid", "silu", "softplus", "mish", "gelu"),
    16,
) | {"gelu_tanh": 16, "hardswish": 4, "hardsigmoid": 3}
"""The instructions of the functions that take more than one. Counted."""
BAND_FLOATS, FEWEST_BAND_PIXELS = 48 * 1024, 64
"""The maps of a band fit a small L2 cache, as long as each weight still serves so many pixels."""
FEWEST_TILES, MOST_TILES = 18, 60
"""The bounds on the tiles that Winograd's form transforms at once."""
MOST_DISPATCH_WEIGHTS = 96 * 1024
"""Convolutions share a dispatch while their weights stay in the L2 cache beside a band."""
MOST_REPEATED_DEPTH = 96
"""Two threads both make the rows between them, so a layer with more inputs stays before a halo."""
SPREAD, COLLECT = 4, 4
"""The cycles of Winograd's two transforms, for each vector of a product."""
STREAMED_WEIGHT = 0.25
"""The cycles for fetching a weight from beyond the L2 cache, once in each call."""
MOST_QUADRUPLED_WEIGHTS = 2**20
"""F(4×4) stores four times as many weights, which only small layers can afford."""

# Transformers. Fitted: `resize-bench attention`.
SHORT_LINE = 128
"""A norm or a softmax along so few elements gets code for just that length."""
KEY_BLOCK = 96
"""The keys whose scores are in the L1 cache at once."""
