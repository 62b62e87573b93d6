// RUN: resize-opt %s --convert-resize-to-iree-cpu=lanes=8 --explain -o %t 2>&1 | FileCheck %s

// Cached rows take the fewest instructions, which is what counts while the result fits a cache.
// CHECK: read: f32 1x1x68x480
// CHECK-NEXT: chose: kernel ({{.*}}cached rows
func.func @small(%x: !torch.vtensor<[1,1,68,480],f32>) -> !torch.vtensor<[1,1,272,1920],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %scales = torch.vtensor.literal(dense<[1.0, 1.0, 4.0, 4.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %y = torch.operator "onnx.Resize"(%x, %none, %scales) {torch.onnx.mode = "cubic"}
      : (!torch.vtensor<[1,1,68,480],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,1,272,1920],f32>
  return %y : !torch.vtensor<[1,1,272,1920],f32>
}

// The same rows in a result that goes to memory, where the stores should come at a steady rate.
// CHECK: read: f32 1x3x270x480
// CHECK-NEXT: chose: kernel ({{.*}}rows blended first
func.func @large(%x: !torch.vtensor<[1,3,270,480],f32>) -> !torch.vtensor<[1,3,1080,1920],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %scales = torch.vtensor.literal(dense<[1.0, 1.0, 4.0, 4.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %y = torch.operator "onnx.Resize"(%x, %none, %scales) {torch.onnx.mode = "cubic"}
      : (!torch.vtensor<[1,3,270,480],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,1080,1920],f32>
  return %y : !torch.vtensor<[1,3,1080,1920],f32>
}
