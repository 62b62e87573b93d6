"""Turns what `iree-compile` printed into an error at the op that is at fault."""

import re

from torch_mlir import ir

from mlir_resize.outcome import UNKNOWN_LOCATION, Diagnostic, LoweringError, Place, ResizeError
from mlir_resize.torch_ir.types import family, op_name
from mlir_resize.torch_ir.upstream import MAX_MESSAGE, WAY_OUT, ops_in

_PLACE = re.compile(r'loc\("(?P<name>[^"]+)"\)|^(?P<file>[^<].*?):(?P<line>\d+):(?P<column>\d+): ')
_HELPERS = ("constant.", "prim.", "vtensor.", "torch_c.", "arith.constant", "tensor.empty", "func.")


class ToolFailure(ResizeError):
    """One of IREE's tools failed. `log` has all that it printed."""

    def __init__(self, tool: str, status: int, log: str) -> None:
        lines = log.splitlines() or [f"exit status {status}"]
        self.log, self.first_error = log, next((x for x in lines if "error" in x), lines[0])
        crash = f"it crashed with signal {-status}" if status < 0 else ""
        self.cause = crash or self.first_error.rpartition("error: ")[2][:MAX_MESSAGE]
        super().__init__(f"{tool} failed: {crash or self.first_error[:MAX_MESSAGE]}")


def at_its_op(failure: ToolFailure, module: ir.Operation) -> ResizeError:
    ops = [op for op in ops_in(module) if not op_name(op).startswith(_HELPERS)]
    if lacking := re.search(r"undefined symbol: (\w+)", failure.log):
        culprits = [op for op in ops if _computes_in_f64(op, lacking[1])]
        message = f"IREE's CPU runtime has no {lacking[1]} in f64; compute it in f32"
    else:
        place, quoted = _place_in(failure.first_error), re.findall(r'"([\w.]+)"', failure.log)
        culprits = [op for op in ops if Place.of(op.location) == place != UNKNOWN_LOCATION]
        named = [
            op
            for op in culprits or ops
            if op_name(op) in quoted or f"torch.{op_name(op)}" in quoted
        ]
        culprits = [op for op in named if op_name(op).startswith(("onnx.", "aten."))] or culprits
        cause = re.split(
            r": (?:%\S+ = )?\"[\w.]+\"\(", re.sub(r'^loc\("[^"]*"\): ', "", failure.cause)
        )[0]
        message = f"iree-compile failed: {cause}; {WAY_OUT}"
    if not culprits:
        return ResizeError(f"{failure}; if the flags are right, try fuse=False or another target")
    users = [name for name in map(op_name, culprits) if name.startswith(("onnx.", "aten."))]
    names = " or ".join(list(dict.fromkeys(users))[:3]) or "lowered op"
    return LoweringError([Diagnostic(Place.of(culprits[0].location), f"{names}: {message}")])


def _computes_in_f64(op: ir.Operation, function: str) -> bool:
    is_named = family(op_name(op)).partition(".")[2].lower() == function
    return is_named and any("f64" in str(result.type) for result in op.results)


def _place_in(line: str) -> Place:
    if (found := _PLACE.search(line)) is None:
        return UNKNOWN_LOCATION
    if found["name"]:
        return Place(found["name"])
    return Place(found["file"], int(found["line"]), int(found["column"]))
