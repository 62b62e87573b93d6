"""The strict table of ops: it reads an op of either framework into a record, or not at all."""
