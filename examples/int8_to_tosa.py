"""From a float model, through onnxruntime's quantiser, to integer-only TOSA and Vela's report.

It writes its files into the current folder. The report needs Arm's tools on PATH.
"""

import shutil
import subprocess
from pathlib import Path

import numpy as np
from onnxruntime import quantization

import mlir_resize


class Pictures(quantization.CalibrationDataReader):
    """The inputs on which the ranges are measured. Real ones give a better model."""

    def __init__(self) -> None:
        self._images = iter(np.random.default_rng(0).random((8, 1, 3, 32, 48), np.float32))

    def get_next(self) -> dict[str, np.ndarray] | None:
        image = next(self._images, None)
        return None if image is None else {"image": image}


decoder = Path(__file__).with_name("decoder.onnx")
quantization.quantize_static(decoder, "decoder.int8.onnx", Pictures(), per_channel=True)

module = mlir_resize.import_onnx("decoder.int8.onnx")
for outcome in mlir_resize.lower(module, npu="ethos-u55", channels_last=True):
    print(f"{outcome.op}: {outcome.form}")
# Arm's tools read only the generic form.
Path("decoder.mlir").write_text(module.operation.get_asm(print_generic_op_form=True))

if shutil.which("vela"):
    serialise = ["tosa-translate", "--serialize", "decoder.mlir", "-o", "decoder.tosa"]
    subprocess.run(serialise, check=True)
    subprocess.run(["vela", "decoder.tosa", "--accelerator-config=ethos-u55-128"], check=True)
else:
    print("decoder.mlir is ready for tosa-translate and vela, which are not on PATH")
