"""The passes and pipelines: what runs over a module, and in which order."""
