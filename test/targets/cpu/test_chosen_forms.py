"""The form that each workload of the benchmark gets, for 8 lanes. Nothing is compiled.

If a change of costs moves one, run `resize-bench forms` on it before you change it here.
"""

import re

import pytest

import mlir_resize
from resize_tools.bench.peers.frameworks import mlir_module
from resize_tools.bench.workloads.resizes import DEFAULT_WORKLOADS, load_workloads

pytestmark = pytest.mark.quick

FORMS = {
    "detector-neck-nearest": "shuffle, rows blended first",
    "feature-pyramid": "shuffle, rows blended first",
    "unet-decoder": "shuffle, rows blended first",
    "segmentation-logits-4x": "shuffle loop, rows blended first, staged",
    "segmentation-logits-8x": "shuffle loop, rows blended first, staged",
    "detector-input": "shuffle loop, rows blended first",
    "classifier-input-antialias": "columns",
    "super-resolution": "shuffle loop, rows blended first, staged",
    "position-embedding": "shuffle, rows blended first",
    "camera-frame-uint8": "fixed-point blend, then shuffle loop, rows blended first",
    "photo-thumbnail-uint8": "fixed-point columns, then fixed-point blend",
    "features-channels-last": "copy, rows blended first",
    "features-bfloat16": "shuffle, cached rows",
    "narrow-rows": "shuffle, rows blended first",
    "volume": "shuffle, cached rows",
    "vocoder": "shuffle loop, rows blended first",
    "feature-pyramid-gradient": "shuffle, rows blended first",
    "dynamic-batch": "shuffle, cached rows",
    "dynamic-image-2x": "computed edges, cached rows",
    "dynamic-image-to-fixed": "computed lookup, rows blended first",
    "dynamic-nearest-2x": "computed edges, rows blended first",
    "photo-of-any-size": "fixed-point columns",
    "photo-of-any-size-cubic": "fixed-point columns, then fixed-point blend",
    "frame-of-any-size": "fixed-point columns",
    "frame-enlarged": "shuffle loop, cached rows",
    "four-channels": "fixed-point columns",
    "twelve-megapixels": "fixed-point columns, then fixed-point blend",
    "area-thumbnail": "columns",
}


def test_each_workload_keeps_its_form():
    chosen = {}
    for work in load_workloads(DEFAULT_WORKLOADS):
        module = mlir_module(work, work.make_input())
        (outcome,) = mlir_resize.lower(module, lanes=8)
        chosen[work.id] = ", then ".join(re.findall(r"kernel \((.*?)\)", outcome.form))
    assert chosen == FORMS
