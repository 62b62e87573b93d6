"""A small typed layer over MLIR's bindings, so that an emitter reads like the IR it makes.

Ops are created by name at the current insertion point: importing the generated dialect modules
would cost more than the rest of a small run.
"""
