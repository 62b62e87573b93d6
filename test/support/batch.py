"""Runs many cases through one compilation, which costs far more than any of them."""

from torch_mlir import ir

import mlir_resize
from resize_tools.tolerance import allowed_error, mismatch


def parse(cases):
    text = "\n".join(case.function(f"case{number}") for number, case in enumerate(cases))
    return ir.Module.parse(text, mlir_resize.create_context())


def compile_cases(cases, target, **options):
    return mlir_resize.compile_module(parse(cases), target, driver="local-sync", **options)


def faults(cases, target, **options):
    """One line for each case whose result is wrong. ONNX and aten cases go in separate modules."""
    found = []
    for kind in dict.fromkeys(map(type, cases)):
        group = [case for case in cases if type(case) is kind]
        found += faults_of(compile_cases(group, target, **options), group)
    return found


def faults_of(compiled, cases):
    found = []
    for number, case in enumerate(cases):
        inputs = case.inputs()
        got = compiled.bind(*inputs, function=f"case{number}").results()
        expected = case.expected(*inputs)
        allowed = allowed_error("copy" if case.copies else case.mode, inputs[0], expected)
        if problem := mismatch(got, expected, allowed):
            found.append(f"{case}: {problem}")
    return found
