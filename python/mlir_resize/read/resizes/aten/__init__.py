"""PyTorch's resizes: a reader for each family of ops, and `rules` for what they mean."""
