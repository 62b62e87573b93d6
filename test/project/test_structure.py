"""What holds the code together: imports point one way, and the API is as the manual says."""

import ast
import inspect
import re
from graphlib import TopologicalSorter

import pytest

import mlir_resize
from resize_core.quantities import Deferred, substitute

pytestmark = pytest.mark.quick

FRAME = [
    "executables",
    "dispatch",
    "sweep",
    "sums",
    "tiles",
    "access",
    "source",
    "endings",
    "kernel",
]
RESIZE = ["layout", "arithmetic", "records", "taps", "tiles", "source", "schedule"]
RESIZE += ["rows.forms", "rows", "columns", "choose", "kernel", "plan"]
CONVOLUTION = ["schedule", "choose", "stage", "multiply", "finish", "weights", "kernel"]
SAMPLER = ["schedule", "table", "points", "channels", "kernel", "boxes"]
NPU = ["chips", "copies", "layout", "convolve", "mappings", "ranges", "values", "elementwise"]
NPU += ["moves", "layers", "pools", "softmax", "resizes", "rules", "edges", "function"]
NETWORK = ["maps", "extents", "layer", "layers.transposition", "layers.gather"]
NETWORK += ["layers.arithmetic", "layers.channels_last", "builder", "layers"]
NETWORK += ["round_trips", "planner", "dispatches", "bands", "emit"]
CPU = [
    "levels",
    "machine",
    "costs",
    "microkernel",
    *(f"frame.{n}" for n in FRAME),
    *(f"resize.{n}" for n in RESIZE),
    "resize",
    *(f"convolution.{n}" for n in CONVOLUTION),
    "convolution",
    *(f"sampler.{n}" for n in SAMPLER),
    "sampler",
    "reduction",
    "selection",
    "shared",
    "epilogues",
    "memory",
    *(f"network.{n}" for n in NETWORK),
    "lone",
]
LAYERS = [
    "resize_core",
    *(
        f"mlir_resize.{name}"
        for name in [
            "outcome",
            "files",
            "builder",
            "language",
            "torch_ir",
            "runtime.signature",
            "graph",
            "read",
            "mends",
            "runtime.hardware",
            "compiler",
            "runtime",
            "importers",
            "targets.plan",
            "targets.target",
            "targets.polyphase",
            "targets.sampling",
            "targets.selection",
            "targets.linalg",
            "targets.tosa",
            *(f"targets.npu.{room}" for room in NPU),
            *(f"targets.cpu.{room}" for room in CPU),
            "targets",
            "rewrite",
            "partition.chains",
            "partition.roots",
            "partition",
            "standings",
            "passes",
            "api",
            "dynamo",
        ]
    ),
    "mlir_resize",
    "resize_tools",
]


def layer_of(module):
    return next((n for n, layer in enumerate(LAYERS) if f"{module}.".startswith(f"{layer}.")), -1)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


def test_imports_point_one_way(root):
    found = [
        (".".join(path.relative_to(root / top).with_suffix("").parts), name)
        for top in ("lib", "python", "tools")
        for path in (root / top).rglob("*.py")
        for name in imports_of(path)
    ]
    assert len(found) > 500
    assert [(user, used) for user, used in found if layer_of(used) > layer_of(user)] == []
    assert not [used for user, used in found if layer_of(user) == 0 and "mlir" in used]


def test_no_imports_form_a_circle(root):
    """Imports inside a function or under TYPE_CHECKING do not run when a module is loaded."""
    modules = {
        ".".join(path.relative_to(root / top).with_suffix("").parts).removesuffix(".__init__"): path
        for top in ("lib", "python", "tools")
        for path in (root / top).rglob("*.py")
    }

    def loaded_by(path):
        for node in ast.parse(path.read_text()).body:
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                whole = f"{node.module}.{alias.name}"
                yield whole if whole in modules else node.module

    edges = {name: set(loaded_by(path)) & modules.keys() for name, path in modules.items()}
    assert len(list(TopologicalSorter(edges).static_order())) == len(modules) > 300


def planning_files(root):
    folders = "graph", "rewrite", "partition", "language", "targets"
    paths = [x for each in folders for x in (root / "python/mlir_resize" / each).rglob("*.py")]
    assert len(paths) > 100
    return paths


def test_nothing_after_the_table_names_an_op_of_one_framework(root):
    named = re.compile(r'"(torch\.)?(onnx|aten|prims|torchvision)\.|resizes\.(onnx|aten)')
    assert [path.name for path in planning_files(root) if named.search(path.read_text())] == []


def test_one_module_walks_the_ops_to_read_them(root):
    """The others walk only what has been emitted: a kernel, or a module that has been lowered."""
    walks = re.compile(
        r"\bops_in\(|\.walk\(|\brecord_of\(|\btable\.read\(|\bresizes\.read\(|\.uses\b"
    )
    paths = [*planning_files(root), *(root / "python/mlir_resize/read").rglob("*.py")]
    found = {"/".join(x.parts[-2:]) for x in paths if walks.search(x.read_text())}
    emitted = {"frame/executables.py", "tosa/domains.py", "tosa/finish.py", "linalg/__init__.py"}
    assert found - emitted == {"read/function.py", "read/table.py"}


def test_the_signatures_in_the_manual_are_the_real_ones(root):
    shown = re.findall(r"^\| `(\w+)\((.*?)\)` \|", (root / "docs/api.md").read_text(), re.MULTILINE)
    assert len(shown) == 8
    for name, parameters in shown:
        real = inspect.signature(getattr(mlir_resize, name)).parameters.values()
        told = inspect.signature(eval(f"lambda {parameters}: None")).parameters.values()
        assert [(x.kind, x.default) for x in real] == [(x.kind, x.default) for x in told], name
        assert [x.name for x in real if x.kind < x.VAR_POSITIONAL or x.kind == x.KEYWORD_ONLY] == [
            x.name for x in told if x.kind < x.VAR_POSITIONAL or x.kind == x.KEYWORD_ONLY
        ]


def test_a_run_time_value_is_never_silently_unequal_or_skipped():
    length = Deferred("length")
    with pytest.raises(TypeError, match="use equal"):
        _ = length == 1
    assert substitute({"a": [length]}, lambda _: 7) == {"a": [7]}
    with pytest.raises(TypeError, match="holds a run-time value"):
        substitute(lambda: length, lambda _: 7)
