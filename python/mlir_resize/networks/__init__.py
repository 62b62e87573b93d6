"""Finds the connected convolutions of a function, with the ops between them, and replaces them.

`reader` turns ops into the layers of `targets.cpu.network`, and changes no IR. `rewrite` keeps the
networks that pay, and emits them. Every op that is left reads planar tensors as before.
"""
