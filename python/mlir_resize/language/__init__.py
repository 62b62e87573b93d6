"""A small language for what is computed around a resize, one element at a time.

`expressions` has the tree, and `region` the container that splits a tree at its ending. `functions`
is the table of ops, and `evaluate` emits a tree for one vector.
"""
