"""Outside tests of the ops that stand around a resize. They are what vets an op."""
