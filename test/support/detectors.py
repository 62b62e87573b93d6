"""Detectors as they are shipped, from the picture to the boxes."""

import numpy as np
import onnx
from onnx import compose

from resize_tools.bench.workloads import zoo
from support.models import onnx_text


def two_stages():
    """Proposals, RoiAlign and a mask head, and a picture in which there is something to find."""
    rng = np.random.default_rng(0)

    def weights(*shape):
        return rng.standard_normal(shape, "f4") / np.sqrt(np.prod(shape[1:]), dtype="f4")

    cells = np.stack(np.mgrid[:16, :16][::-1], -1).reshape(1, -1, 2).astype("f4") * 4
    model = onnx_text(
        """g (float[1,3,64,64] x) => (float[?,4] boxes, float[?] scores, float[?,1,28,28] masks) {
        a = Conv<strides=[4,4]>(x, stem)  features = Relu(a)  b = Conv(features, propose)
        flat = Reshape(b, five)  sizes, all_scores = Split<axis=1>(flat, four_and_one)
        shifts = Transpose<perm=[0,2,1]>(sizes)  all_boxes = Add(anchors, shifts)
        best, places = TopK(all_scores, hundred)  row = Reshape(places, vector)
        proposals = Gather<axis=1>(all_boxes, row)
        picks = NonMaxSuppression(proposals, best, hundred, overlap, least)
        kept = Gather<axis=1>(picks, two)  images = Gather<axis=1>(picks, zero)
        listed = Squeeze(proposals, first)  boxes = Gather(listed, kept)
        ranked = Reshape(best, vector)  scores = Gather(ranked, kept)
        crops = RoiAlign<output_height=7, output_width=7, spatial_scale=0.25>
          (features, boxes, images)
        c = Conv<pads=[1,1,1,1]>(crops, w)  d = Relu(c)  e = Conv<pads=[1,1,1,1]>(d, w)  f = Relu(e)
        g = Conv<pads=[1,1,1,1]>(f, w)  h = ConvTranspose<strides=[2,2]>(g, up)  i = Conv(h, last)
        j = Resize<mode="linear">(i, , twice)  masks = Sigmoid(j) }""",
        17,
        stem=weights(16, 3, 4, 4),
        propose=weights(5, 16, 1, 1),
        w=weights(16, 16, 3, 3),
        up=weights(16, 16, 2, 2),
        last=weights(1, 16, 1, 1),
        anchors=np.concatenate([cells - 8, cells + 8], -1),
        five=[1, 5, -1],
        four_and_one=[4, 1],
        hundred=[100],
        vector=[-1],
        two=2,
        zero=0,
        first=[0],
        twice=np.float32([1, 1, 2, 2]),
        overlap=np.float32([0.4]),
        least=np.float32([0.5]),
    )
    return model, rng.standard_normal((1, 3, 64, 64), "f4")


def yolo_with_suppression(least):
    """The published yolov8n, whose rows are a box's centre and sides, and then 18 scores."""
    model = zoo.MODELS["yolov8n"].load()
    last = onnx_text(
        """g (float[b,22,n] rows) => (int64[?,3] picks, float[?] confidences) {
        sides, scores = Split<axis=1>(rows, parts)  boxes = Transpose<perm=[0,2,1]>(sides)
        picks = NonMaxSuppression<center_point_box=1>(boxes, scores, most, overlap, least)
        confidences = GatherND(scores, picks) }""",
        model.opset_import[0].version,
        parts=[4, 18],
        most=[20],
        overlap=np.float32([0.45]),
        least=np.float32([least]),
    )
    last.ir_version = model.ir_version
    merged = compose.merge_models(model, last, [(model.graph.output[0].name, "rows")])
    return onnx.load_from_string(merged.SerializeToString())
