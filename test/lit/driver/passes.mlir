// RUN: resize-opt %s --convert-resize-to-linalg --canonicalize | FileCheck %s
// RUN: resize-opt %s --pass-pipeline='builtin.module(func.func(cse, convert-resize-to-linalg{strategy=gather strict=true}), canonicalize)' | FileCheck %s
// RUN: resize-opt %s -convert-resize-to-linalg --torch-scalarize-shapes --cse | FileCheck %s
// RUN: resize-opt %s --emit-bytecode | resize-opt - --convert-resize-to-linalg --cse | FileCheck %s

// CHECK-NOT: torch.constant.none
// CHECK: linalg.generic

// RUN: resize-opt %s --canonicalize --convert-resize-to-linalg --cse --mlir-print-ir-after-all -o %t 2>&1 | FileCheck %s --check-prefix=ORDER
// ORDER: IR Dump After Canonicalizer
// ORDER: onnx.Resize
// ORDER: IR Dump After ConvertResizeToLinalg (convert-resize-to-linalg)
// ORDER: IR Dump After CSE

// RUN: resize-opt %s --mlir-print-op-generic | FileCheck %s --check-prefix=GENERIC
// GENERIC: "func.func"

// RUN: resize-opt %s --convert-resize-to-iree-cpu --symbol-dce --canonicalize | resize-opt | FileCheck %s --check-prefix=KERNEL
// KERNEL: vector.store

func.func @good(%x: !torch.vtensor<[1,1,4,4],f32>) -> !torch.vtensor<[1,1,7,7],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 1, 7, 7]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,1,4,4],f32>, !torch.none, !torch.none, !torch.vtensor<[4],si64>) -> !torch.vtensor<[1,1,7,7],f32>
  return %y : !torch.vtensor<[1,1,7,7],f32>
}
