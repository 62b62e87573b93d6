# ruff: noqa: F821
import os
import sysconfig
from pathlib import Path

import lit.formats

config.name = "mlir-resize"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(Path(__file__).parents[2] / "build" / "lit")
config.environment["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
config.substitutions.append(("FileCheck", "filecheck"))
