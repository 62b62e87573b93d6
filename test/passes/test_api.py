import numpy as np
import pytest
from torch_mlir import ir
from torch_mlir.passmanager import PassManager
from torch_mlir.rewrite import RewritePatternSet, walk_and_apply_patterns

import mlir_resize
from support.aten import AtenCase
from support.batch import parse
from support.onnx_node import OnnxCase

GOOD = AtenCase.of_interpolate((1, 2, 4, 4), "bilinear", (7, 7), dtype="uint8")
NOT_FOR_TOSA = AtenCase.of_interpolate((1, 2, 4, 4), "bilinear", (7, 7), dynamic=(2,))


def test_lower_reports_forms_and_reasons():
    module = parse([GOOD, NOT_FOR_TOSA])
    good, bad = mlir_resize.lower(module, "tosa", strict=False)
    assert (good.op, good.form, good.reason) == ("aten.upsample_bilinear2d.vec", "resize", None)
    assert not bad.lowered
    assert "axis 2 is dynamic" in bad.reason


def test_a_refusal_leaves_the_module_as_it_was():
    module = parse([NOT_FOR_TOSA])
    before = str(module)
    with pytest.raises(mlir_resize.LoweringError, match=r"-:\d+:\d+: error: aten.upsample"):
        mlir_resize.lower(module, "tosa")
    assert str(module) == before


@pytest.mark.parametrize("strict", [False, True])
def test_a_pass_in_the_users_own_manager(strict):
    module = parse([GOOD, NOT_FOR_TOSA])
    manager = PassManager("builtin.module", module.context)
    mlir_resize.ConvertResizeToTosa(strict=strict).add_to(manager)
    expectation = (
        pytest.raises(ir.MLIRError, match="axis 2 is dynamic")
        if strict
        else pytest.warns(mlir_resize.ResizeWarning, match="axis 2 is dynamic")
    )
    with expectation:
        manager.run(module.operation)
    assert str(module).count("tosa.resize") == 1


def test_patterns_in_the_users_own_set():
    module, outcomes = parse([GOOD]), []
    with module.context:
        patterns = RewritePatternSet()
        mlir_resize.ConvertResizeToIreeCpu(lanes=8).populate(patterns, outcomes.append)
        walk_and_apply_patterns(module.operation, patterns.freeze())
    assert [outcome.lowered for outcome in outcomes] == [True]
    assert module.operation.verify()
    assert "upsample" not in str(module)


def test_a_compiled_model_keeps_uint8_and_checks_its_inputs():
    compiled = mlir_resize.compile_module(parse([GOOD]))
    result = compiled(np.full(GOOD.shape, 200, np.uint8))
    assert result.dtype == np.uint8
    assert (result == 200).all()
    with pytest.raises(mlir_resize.ResizeError, match="must be 1x2x4x4 uint8, but is 1x2x4x4 int8"):
        compiled(np.zeros(GOOD.shape, np.int8))
    with pytest.raises(mlir_resize.ResizeError, match="takes 1 inputs, but got 0"):
        compiled()


def test_import_onnx_can_fix_dynamic_lengths():
    model = OnnxCase((1, 4), {"mode": "linear"}, scales=(1, 0.7), dynamic=(1,)).model
    (outcome,) = mlir_resize.lower(mlir_resize.import_onnx(model, {"x": (1, 10)}), "tosa")
    assert outcome.description.startswith("f32 1x10 -> 1x7")
    with pytest.raises(mlir_resize.ResizeError, match=r"is 1x\?, so it cannot be 2x10"):
        mlir_resize.import_onnx(model, {"x": (2, 10)})


def test_unknown_options_are_refused_at_once():
    with pytest.raises(ValueError, match="unknown strategy 'resize'"):
        mlir_resize.ResizeToLinalgPipeline(strategy="resize")
