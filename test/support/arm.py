"""Arm's own tools: the serialiser, the reference model and Vela."""

import re
import subprocess
import venv

import numpy as np

from resize_tools.files import print_mlir

PACKAGES = ["tosa-tools~=2026.11.0", "ethos-u-vela~=5.2.0"]
SYSTEMS = {
    "ethos-u85": ("ethos-u85-256", "Ethos_U85_SYS_DRAM_Mid"),
    "ethos-u55": ("ethos-u55-128", "Ethos_U55_High_End_Embedded"),
}


def install(root):
    """The tools pin an older NumPy than ours, so they live apart."""
    folder = root / "build" / "arm-venv"
    if not (folder / "bin/vela").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *PACKAGES], check=True)
    return folder / "bin"


class Serialised:
    def __init__(self, tools, module, folder):
        self.tools, self.folder = tools, folder
        (folder / "model.mlir").write_text(print_mlir(module))
        self._run("tosa-translate", "--serialize", "model.mlir", "-o", "model.tosa")

    def _run(self, tool, *arguments):
        command = [self.tools / tool, *arguments]
        done = subprocess.run(command, cwd=self.folder, text=True, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr)[-1500:]
        return done.stdout

    def on_the_reference_model(self, x):
        np.save(self.folder / "x.npy", np.ascontiguousarray(x))
        names = "--ifm_name=TosaInput_0", "--ofm_name=TosaOutput_0"
        files = "--tosa_file=model.tosa", "--ifm_file=x.npy", "--ofm_file=y.npy"
        self._run("tosa_reference_model", *names, *files)
        return np.load(self.folder / "y.npy")

    def cycles(self, chip):
        """Vela's estimate, once it has put the whole model on the chip."""
        accelerator, system = SYSTEMS[chip]
        log = self._run(
            *("vela", "model.tosa", "--config=Arm/vela.ini", "--memory-mode=Shared_Sram"),
            *(f"--accelerator-config={accelerator}", f"--system-config={system}"),
            "--verbose-cycle-estimate",
        )
        assert "CPU operators = 0 " in log, log[-1500:]
        return int(re.search(r"Total cycles +(\d+)", log)[1])
