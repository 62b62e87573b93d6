"""`resize-run`: imports, lowers, compiles and runs a model."""
