import re

import numpy as np
import onnx

from resize_tools.run.main import main as resize_run
from support.models import onnx_text


def test_the_profile_lists_each_node_even_where_two_share_a_kernel(tmp_path, capsys):
    model = onnx_text(
        """main (float[1, 32, 64, 64] x) => (float[1, 32, 64, 64] y) {
            [first] a = Conv <pads = [1, 1, 1, 1]> (x, w)
            [shares] b = Softmax (a)
            [second] y = Conv <pads = [1, 1, 1, 1]> (b, v)
        }""",
        w=np.ones((32, 32, 3, 3), "f4"),
        v=np.full((32, 32, 3, 3), 2, "f4"),
    )
    onnx.save(model, path := tmp_path / "model.onnx")
    assert resize_run([str(path), "--profile", "--save-ir", str(tmp_path / "ir.mlir")]) == 0
    assert (tmp_path / "ir.mlir").read_text().count('"stream.executable"') == 2
    text = capsys.readouterr().out
    assert re.search(r"totals:\n.* \d+% +convolutions\n.* - +softmaxes\n$", text)
    rows = re.findall(r"([\d.]+)% +(\S+) +\d+%  (\w+)$", text, re.MULTILINE)
    assert {node: peak.endswith("%") for _, peak, node in rows} == {
        "first": True,
        "shares": False,
        "second": True,
    }
    assert abs(sum(float(share) for share, *_ in rows) - 100) < 0.5
