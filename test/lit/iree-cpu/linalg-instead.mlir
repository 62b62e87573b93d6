// RUN: resize-opt %s --convert-resize-to-iree-cpu --explain -o %t 2>&1 | FileCheck %s
// RUN: FileCheck %s --check-prefix=IR < %t

// IR-NOT: flow.dispatch

// CHECK: chose: linalg gather
// CHECK-NEXT: declined: kernel: IREE may change how it stores f64
func.func @f64(%x: !torch.vtensor<[4],f64>) -> !torch.vtensor<[7],f64>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[7]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "cubic", torch.onnx.exclude_outside = 1 : si64}
      : (!torch.vtensor<[4],f64>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[7],f64>
  return %y : !torch.vtensor<[7],f64>
}

// CHECK: chose: linalg gather
// CHECK-NEXT: declined: kernel: si32 is interpolated in f64
func.func @int32(%x: !torch.vtensor<[31],si32>) -> !torch.vtensor<[64],si32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[64]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[31],si32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[64],si32>
  return %y : !torch.vtensor<[64],si32>
}

// CHECK: chose: linalg gather
// CHECK-NEXT: declined: kernel: it filters more than 4 axes
func.func @five_axes(%x: !torch.vtensor<[2,2,2,2,31],f16>) -> !torch.vtensor<[3,3,3,3,64],f16>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[3, 3, 3, 3, 64]> : tensor<5xsi64>) : !torch.vtensor<[5],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[2,2,2,2,31],f16>, !torch.none, !torch.none, !torch.vtensor<[5],si64>) -> !torch.vtensor<[3,3,3,3,64],f16>
  return %y : !torch.vtensor<[3,3,3,3,64],f16>
}

// CHECK: chose: linalg broadcast
// CHECK-NEXT: declined: kernel: a broadcast fuses into the op that uses it
func.func @fused(%x: !torch.vtensor<[4,4],f32>) -> !torch.vtensor<[8,8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8, 8]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4,4],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[8,8],f32>
  %other = torch.vtensor.literal(dense<1.0> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  %z = torch.operator "onnx.Add"(%y, %other) : (!torch.vtensor<[8,8],f32>, !torch.vtensor<[1],f32>) -> !torch.vtensor<[8,8],f32>
  return %z : !torch.vtensor<[8,8],f32>
}
