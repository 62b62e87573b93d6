// RUN: not resize-opt %s --split-input-file --verify-diagnostics --convert-resize-to-linalg 2>&1 | FileCheck %s

// CHECK: error: expected error "imaginary" was not produced
func.func @missing(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{imaginary}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

// CHECK-NEXT: error: unexpected warning: onnx.Resize: unknown `mode`
func.func @unexpected(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "area"}
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

// CHECK-NOT: error
func.func @met(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-warning-re @below {{unknown {{.*}} "area"}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "area"}
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}
