// RUN: resize-opt %s --convert-resize-to-linalg 2> %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=WARNING < %t
// RUN: echo precious > %t.out
// RUN: not resize-opt %s --convert-resize-to-linalg=strict -o %t.out 2>&1 | FileCheck %s --check-prefix=ERROR
// RUN: grep -q precious %t.out
// RUN: not resize-opt --resize-to-iree-cpu-pipeline < %s 2>&1 | FileCheck %s --check-prefix=STDIN

// WARNING: refusal.mlir:{{[0-9]+}}:8: warning: onnx.Resize: unknown `mode`
// ERROR: refusal.mlir:{{[0-9]+}}:8: error: onnx.Resize: unknown `mode`
// STDIN: <stdin>:{{[0-9]+}}:8: error:

// CHECK-LABEL: @left_as_it_was(
// CHECK-NEXT: torch.constant.none
// CHECK-NEXT: torch.vtensor.literal
// CHECK-NEXT: torch.operator "onnx.Resize"
// CHECK-NEXT: return
func.func @left_as_it_was(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "area"}
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// CHECK-LABEL: @good(
// CHECK: linalg.generic
func.func @good(%x: !torch.vtensor<[1,1,4,4],f32>) -> !torch.vtensor<[1,1,7,7],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 1, 7, 7]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,1,4,4],f32>, !torch.none, !torch.none, !torch.vtensor<[4],si64>) -> !torch.vtensor<[1,1,7,7],f32>
  return %y : !torch.vtensor<[1,1,7,7],f32>
}
