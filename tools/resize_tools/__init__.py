"""The command-line tools. Internal: the public API is `mlir_resize`."""
