"""From a lowered module to results: `iree-compile`, and the compiled model."""
