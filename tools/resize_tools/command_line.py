"""An argument parser with the manners of LLVM's tools."""

import argparse
from typing import Any, NoReturn


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        # Importing this takes longer than lowering a small file.
        from importlib.metadata import version

        packages = ", ".join(f"{p} {version(p)}" for p in ("torch-mlir", "iree-base-compiler"))
        print(f"{parser.prog} {version('mlir-resize')} ({packages})")
        parser.exit()


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")

    def error(self, message: str) -> NoReturn:
        self.exit(1, f"{self.prog}: error: {message}; see --help\n")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a positive whole number, but got {text!r}")
    return int(text)


def whole(text: str) -> int:
    if not (text.isdecimal() and len(text) < 19):
        raise argparse.ArgumentTypeError(f"needs a whole number, but got {text!r}")
    return int(text)
