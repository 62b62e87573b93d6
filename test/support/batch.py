"""Runs many cases through one compilation, which costs far more than any of them."""

from torch_mlir import ir

import mlir_resize
from mlir_resize.compiler import compile_to_vmfb, cpu_flags, lanes_of
from mlir_resize.signatures import public_functions
from resize_tools.tolerance import allowed_error, mismatch
from support.guards import crash_outside_buffers


def parse(cases):
    text = "\n".join(case.function(f"case{number}") for number, case in enumerate(cases))
    return ir.Module.parse(text, mlir_resize.create_context())


def compile_cases(cases, target, **options):
    return compile_guarded(parse(cases), target, **options)


def compile_guarded(module, target, lanes=None, guarded=False, **options):
    """With `lanes`, the kernels are made for that many whatever the CPU has."""
    if lanes is None and not guarded:
        return mlir_resize.compile_module(module, target, driver="local-sync", **options)
    functions, flags = public_functions(module), cpu_flags(options.get("cpu", "host"))
    strategy = options.get("strategy", "auto")
    outcomes = mlir_resize.lower(module, target, strategy=strategy, lanes=lanes or lanes_of(flags))
    if guarded:
        crash_outside_buffers(module)
    return mlir_resize.CompiledModel(
        compile_to_vmfb(module, flags), functions, outcomes, "local-sync"
    )


def faults(cases, target, **options):
    """One line for each case whose result is wrong. ONNX and aten cases go in separate modules."""
    found = []
    for kind in dict.fromkeys(map(type, cases)):
        group = [case for case in cases if type(case) is kind]
        found += faults_of(compile_cases(group, target, **options), group)
    return found


def tolerance_of(case, x, expected):
    is_gradient = getattr(case, "variant", "") == "_backward"
    return allowed_error("copy" if case.copies else case.mode, x, expected, is_gradient)


def faults_of(compiled, cases):
    found = []
    for number, case in enumerate(cases):
        inputs = case.inputs()
        got = compiled.bind(*inputs, function=f"case{number}").results()
        expected = case.expected(*inputs)
        if problem := mismatch(got, expected, tolerance_of(case, inputs[0], expected)):
            found.append(f"{case}: {problem}")
    return found
