"""Runs many cases through one compilation, which costs far more than any of them."""

from torch_mlir import ir

import mlir_resize
from mlir_resize.api import Build, platform_of
from mlir_resize.compiler.platforms import Platform
from resize_tools.tolerance import allowed_error, mismatch
from support.guards import crash_outside_buffers


def parse(cases):
    text = "\n".join(case.function(f"case{number}") for number, case in enumerate(cases))
    return ir.Module.parse(text, mlir_resize.create_context())


def compile_cases(cases, target, **options):
    return compile_guarded(parse(cases), target, **options)


def compile_guarded(module, target, guarded=False, plain=False, **options):
    """With `lanes`, the kernels are made for that many whatever the CPU has.

    With `plain`, `iree-compile` gets only the flags that name the CPU, as from a user's own build.
    """
    machine = options.pop("device", "cpu"), options.pop("cpu", "host"), options.pop("triple", None)
    platform = platform_of(*machine, options.pop("chip", None), ())
    if plain:
        platform = Platform(tuple(flag for flag in platform.flags if "-target" in flag))
    build = Build(module, target, platform, **options)
    if guarded:
        crash_outside_buffers(module)
    # A kernel makes a workgroup for each thread, and the borders between those need guarding too.
    return build.compile(threads=3 if guarded else 1)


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
