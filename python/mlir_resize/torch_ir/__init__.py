"""The torch dialect, as the rest of the package reads and builds it."""
