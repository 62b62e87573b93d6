"""Rewrites the ops around a resize that torch-mlir is known to lower wrongly, slowly or not at all.

Only pipelines and importers mend. A `convert-resize-to-*` pass leaves other ops alone.
"""
