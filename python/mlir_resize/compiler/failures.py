"""Turns what `iree-compile` printed into an error at the op that is at fault."""

import re
import signal
from collections.abc import Mapping, Sequence

from torch_mlir import ir

from mlir_resize.outcome import UNKNOWN_LOCATION, Diagnostic, LoweringError, Place, ResizeError
from mlir_resize.torch_ir.types import family, op_name
from mlir_resize.torch_ir.upstream import MAX_MESSAGE, is_users, ops_in, way_out

_PLACE = re.compile(
    r'loc\((?:callsite\(|fused\[)*"(?P<name>[^"]+)"(?::(?P<row>\d+):(?P<place>\d+))?'
    r"|^(?P<file>[^<].*?):(?P<line>\d+):(?P<column>\d+): "
)
_HELPERS = ("constant.", "prim.", "vtensor.", "torch_c.", "arith.constant", "tensor.empty", "func.")
# A conversion that fails on an op often blames a constant that the op uses, and then notes the op.
_LEFTOVER = re.compile(r"torch\.(constant\.|prim\.ListConstruct|vtensor\.literal)")


class ToolFailure(ResizeError):
    """One of IREE's tools failed. `log` has all that it printed."""

    def __init__(self, tool: str, status: int, log: str) -> None:
        lines = log.splitlines() or [f"exit status {status}"]
        self.log, self.first_error = log, next((x for x in lines if "error" in x), lines[0])
        self.was_killed = status == -signal.SIGKILL
        crash = f"it crashed with signal {-status}" if status < 0 else ""
        self.cause = crash or self.first_error.rpartition("error: ")[2][:MAX_MESSAGE]
        super().__init__(f"{tool} failed: {crash or self.first_error[:MAX_MESSAGE]}")

    @property
    def blames_a_constant(self) -> bool:
        return bool(_LEFTOVER.search(self.cause))


def at_its_op(
    failure: ToolFailure,
    module: ir.Operation,
    origins: Mapping[Place, str],
    stuck: Sequence[Place] = (),
) -> ResizeError:
    """`origins` has the user's ops, and `stuck` the places of those that IREE could not convert."""
    ops = [op for op in ops_in(module) if not op_name(op).startswith(_HELPERS)]
    cause = re.split(r": (?:%\S+ = )?\"[\w.]+\"\(", re.sub(r"^loc\(.*?\): ", "", failure.cause))[0]
    place = _place_in(failure.first_error)
    if stuck:
        place, cause = stuck[0], "it has no lowering for this op"
    if lacking := re.search(r"undefined symbol: (\w+)", failure.log):
        culprits = [op for op in ops if _computes_in_f64(op, lacking[1])]
        message = f"IREE's CPU runtime has no {lacking[1]} in f64; compute it in f32"
    else:
        quoted = {name.removeprefix("torch.") for name in re.findall(r'"([\w.]+)"', failure.log)}
        culprits = [op for op in ops if Place.of(op.location) == place != UNKNOWN_LOCATION]
        named = [op for op in culprits or ops if op_name(op) in quoted and is_users(op)]
        culprits = named or culprits
        message = f"iree-compile failed: {cause}; {way_out(failure.first_error)}"
    if not culprits:
        tool = str(failure).partition(" ")[0]
        return ResizeError(
            f"{tool} failed: {cause}; if the flags are right, try fuse=False or another target"
        )
    place = Place.of(culprits[0].location)
    own = " or ".join(list(dict.fromkeys(map(op_name, filter(is_users, culprits))))[:3])
    names = origins.get(place, "")
    names = own if own and (own in names or not names) else names or "lowered op"
    return LoweringError([Diagnostic(place, f"{names}: {message}")])


def unconverted_places(text: str) -> list[Place]:
    """The places of the tensor ops that are still torch's, in a module printed with locations."""
    lines = (
        line for line in text.splitlines() if re.search(r"= torch\.(aten|prims|operator)", line)
    )
    places = (_place_in(line[line.rfind(" loc(") :]) for line in lines if "vtensor<" in line)
    return [place for place in places if place != UNKNOWN_LOCATION]


def _computes_in_f64(op: ir.Operation, function: str) -> bool:
    is_named = family(op_name(op)).partition(".")[2].lower() == function
    return is_named and any("f64" in str(result.type) for result in op.results)


def places_in(location: str) -> list[Place]:
    """All the places of a location as MLIR prints it."""
    found = re.findall(r'"([^"]+)"(?::(\d+):(\d+))?', location)
    return [
        Place(name, int(row), int(column)) if row else Place(name) for name, row, column in found
    ]


def _place_in(line: str) -> Place:
    if (found := _PLACE.search(line)) is None:
        return UNKNOWN_LOCATION
    name, row = found["name"] or found["file"], found["row"] or found["line"]
    return Place(name, int(row), int(found["place"] or found["column"])) if row else Place(name)
