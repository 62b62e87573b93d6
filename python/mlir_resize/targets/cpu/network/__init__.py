"""Connected convolutions, and the ops between them, with their channels in blocks of one vector.

A lone convolution has to take and give rows of one channel. Between layers the layout is ours to
choose. With a vector of channels for each pixel, strides, pads and narrow maps cost nothing, a
split or a concat only names blocks, and Winograd's transforms need no shuffle.

`layers` says what is computed. `forms` picks each convolution's algorithm, `blocks` groups the
layers that run band by band in one dispatch, and `emit` writes those dispatches. They only call
the `routines`, which take every size as an argument, so that layers share their code.
"""
