"""Rewrites the ops around a resize that torch-mlir is known to lower wrongly, slowly or not at all.

`table.py` lists the mends. Only pipelines and importers mend: a `convert-resize-to-*` pass leaves
other ops alone.
"""
