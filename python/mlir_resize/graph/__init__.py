"""A function as a graph: a node for each op, with what was read from it, and edges for its values.

`read` makes the graph, `rewrite` normalises it, and `partition` covers it with groups. Nothing
here says which framework an op came from.
"""
