"""The maths of resizing, in NumPy alone. Internal: the public API is `mlir_resize`.

Every resize is separable. Along one axis, each output is a weighted sum of a few neighbouring
inputs: a tap table. Modes and borders change only how the table is made, a gradient is the
transposed table, and each kind of IR is only a way to apply one.
"""
