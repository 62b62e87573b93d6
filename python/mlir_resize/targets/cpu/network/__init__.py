"""Connected convolutions, and the ops between them, with their channels in blocks of one vector.

A lone convolution has to take and give rows of one channel. Between layers the layout is ours to
choose. With a vector of channels for each pixel, strides, pads and narrow maps cost nothing, a
split or a concat only names blocks, and Winograd's transforms need no shuffle.

Each file in `layers` says all about one op: which layouts it takes, which rows it needs, what it
costs, how it packs its weights and how it emits. `planner` offers every node to those, `dispatches`
groups the layers that run band by band together, and `emit` writes those dispatches.
"""
