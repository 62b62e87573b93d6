"""`resize-opt`: runs our passes and upstream ones, in the manner of `mlir-opt`."""
