// RUN: resize-opt --version | FileCheck %s --check-prefix=VERSION
// VERSION: resize-opt {{[0-9.]+}} (torch-mlir

// RUN: resize-opt --help | FileCheck %s --check-prefix=HELP
// HELP: --convert-resize-to-tosa
// HELP: strategy=auto|resize|gather|conv

// RUN: not resize-opt %s --convert-resize-to-linalg=fast 2>&1 | FileCheck %s --check-prefix=OPTION
// OPTION: resize-opt: error: {{.*}}convert-resize-to-linalg has no option 'fast'; it has strict, strategy

// RUN: not resize-opt %s --resize-to-iree-cpu-pipeline=lanes=7 2>&1 | FileCheck %s --check-prefix=VALUE
// VALUE: resize-opt: error: {{.*}}unknown lanes 7; use one of 4, 8, 16

// RUN: not resize-opt %s --no-such-pass 2>&1 | FileCheck %s --check-prefix=PASS
// PASS: resize-opt: error: {{.*}}'no-such-pass' does not refer to a registered pass

// RUN: not resize-opt %s --pass-pipeline='builtin.module(func.func(cse)' 2>&1 | FileCheck %s --check-prefix=BRACKET
// BRACKET: resize-opt: error: {{.*}}missing ')'

// RUN: not resize-opt %s --pass-pipeline='builtin.module(func.func(resize-to-tosa-pipeline))' 2>&1 | FileCheck %s --check-prefix=NESTED
// NESTED: resize-opt: error: {{.*}}cannot be nested in func.func

// RUN: not resize-opt %t.absent 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: resize-opt: error: {{.*}}cannot read {{.*}}.absent: No such file or directory

// RUN: not resize-opt %s -o %t.absent/out 2>&1 | FileCheck %s --check-prefix=UNWRITABLE
// UNWRITABLE: resize-opt: error: {{.*}}cannot write


module {}
