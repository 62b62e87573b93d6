"""Drives `iree-compile`: its flags, its cache and its failures. `runtime` runs what it makes."""
