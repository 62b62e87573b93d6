"""What holds the code together: imports point one way, and the released API stays."""

import ast
import inspect
import re

import pytest

import mlir_resize
from resize_core.quantities import Deferred, substitute

pytestmark = pytest.mark.quick

CHAINS = ["users", "quantised", "chain", "forward", "elementwise", "views", "traced"]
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
NPU += ["moves", "layers", "pools", "resizes", "rules", "edges", "function"]
NETWORK = ["layers", "routines", "forms", "weights", "blocks", "bands", "steps", "emit"]
CPU = [
    "machine",
    "costs",
    *(f"frame.{n}" for n in FRAME),
    *(f"resize.{n}" for n in RESIZE),
    "resize",
    *(f"convolution.{n}" for n in CONVOLUTION),
    "convolution",
    *(f"sampler.{n}" for n in SAMPLER),
    "sampler",
    "softmax",
    "reduction",
    *(f"network.{n}" for n in NETWORK),
    "linear",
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
            "frontends",
            "ops",
            *(f"chains.{n}" for n in CHAINS),
            "chains",
            "mends",
            "runtime.signature",
            "runtime.hardware",
            "compiler",
            "runtime",
            "importers",
            "targets.plan",
            "targets.target",
            "targets.polyphase",
            "targets.sampling",
            "targets.linalg",
            "targets.tosa",
            *(f"targets.npu.{room}" for room in NPU),
            *(f"targets.cpu.{room}" for room in CPU),
            "targets",
            "networks",
            "roots",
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


def test_nothing_after_the_table_names_an_op_of_one_framework(root):
    folders = "chains", "roots", "networks", "language", "targets", "passes/convolutions"
    paths = [
        path for each in folders for path in (root / "python/mlir_resize" / each).rglob("*.py")
    ]
    assert len(paths) > 100
    named = re.compile(r'"(torch\.)?(onnx|aten|prims|torchvision)\.|frontends\.(onnx|aten)')
    assert [path.name for path in paths if named.search(path.read_text())] == []


RELEASED = {
    "lower": "module, target='iree-cpu', *, strategy='auto', lanes=16, strict=True, "
    "cpu=None, triple=None, fuse=True",
    "compile_module": "module, target='iree-cpu', *, strategy='auto', cpu='host', triple=None, "
    "flags=(), driver='local-task', fuse=True, device='cpu', chip=None, parameters=None",
    "import_onnx": "model, shapes=None",
    "import_torch": "model, *example_inputs, dynamic_shapes=None",
    "create_context": "",
    "import_mlir": "source",
    "whole_resizes": "",
    "ReorderResizeAndConvolution": "*, strict=False, shifted_sums=True",
    "CompiledModel": "vmfb, functions, outcomes=(), driver='local-task', *, platform=None, "
    "parameters=None",
    "CompiledModel.bind": "self, *inputs, function=None",
    "Outcome": "op, location, description=None, form=None, declined=(), reason=None",
    "LoweringError": "diagnostics",
    "ConvertResizeToLinalg": "*, strict=False, strategy='auto'",
    "ConvertResizeToTosa": "*, strict=False, strategy='auto'",
    "ConvertResizeToIreeCpu": "*, strict=False, lanes=16, cpu=None, triple=None, pools=False, "
    "fuse=False",
    "ResizeToLinalgPipeline": "*, strict=True, strategy='auto'",
    "ResizeToTosaPipeline": "*, strict=True, strategy='auto'",
    "ResizeToIreeCpuPipeline": "*, strict=True, lanes=16, cpu=None, triple=None, fuse=True",
    "ConvertResizeToTosa.run": "self, module, report=None",
    "ConvertResizeToTosa.add_to": "self, pass_manager, report=None",
    "ConvertResizeToTosa.populate": "self, patterns, report=...",
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_signature_still_holds(name):
    """Parameters may be added, with defaults and after the positional ones."""
    owner, _, method = name.partition(".")
    assert owner in mlir_resize.__all__
    current = getattr(mlir_resize, owner)
    now = inspect.signature(getattr(current, method) if method else current).parameters
    then = inspect.signature(eval(f"lambda {RELEASED[name]}: None")).parameters
    for place, old in enumerate(then.values()):
        new = now[old.name]
        assert new.kind == old.kind
        assert old.default is ... or new.default == old.default
        assert old.kind == old.KEYWORD_ONLY or list(now).index(old.name) == place
    added = [now[key] for key in now.keys() - then.keys()]
    assert all(each.default is not each.empty or each.kind == each.VAR_KEYWORD for each in added)


def test_a_run_time_value_is_never_silently_unequal_or_skipped():
    length = Deferred("length")
    with pytest.raises(TypeError, match="use equal"):
        _ = length == 1
    assert substitute({"a": [length]}, lambda _: 7) == {"a": [7]}
    with pytest.raises(TypeError, match="holds a run-time value"):
        substitute(lambda: length, lambda _: 7)
