"""ONNX's resizes: `reader` decodes the op, and `rules` says what it means."""
