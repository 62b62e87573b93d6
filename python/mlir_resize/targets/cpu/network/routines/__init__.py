"""The loops of the layers. Each takes a variant, which is compiled in, and then its arguments."""
