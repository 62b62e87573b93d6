"""Describes resizes once, for both sides of a test: as IR for us, and as a call to the oracle."""
