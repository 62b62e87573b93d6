"""One file for each kind of layer. `planner.LAYERS` lists the functions that take a node."""
