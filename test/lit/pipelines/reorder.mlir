// RUN: resize-opt %s --reorder-resize-and-convolution --explain 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=WHY < %t
// RUN: resize-opt %s --reorder-resize-and-convolution=shifted-sums=false | FileCheck %s --check-prefix=STAYS

// WHY: chose: onnx.Conv at the low resolution, with 25% of the multiplications
// STAYS: "onnx.Resize"
// STAYS: "onnx.Conv"

// CHECK: torch.vtensor.literal{{.*}} tensor<72x32x1x1xf32>
// CHECK: torch.aten.convolution {{.*}} -> !torch.vtensor<[1,72,8,16],f32>
// CHECK: "resize.shifted_sum"{{.*}} tensor<16x3xf32>{{.*}} -> !torch.vtensor<[1,8,16,32],f32>
// CHECK-NOT: onnx.
func.func @three_by_three(%x: !torch.vtensor<[1,32,8,16],f32>) -> (!torch.vtensor<[1,8,16,32],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s)
      : (!torch.vtensor<[1,32,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,32,16,32],f32>
  %w = torch.vtensor.literal(dense<0.5> : tensor<8x32x3x3xf32>) : !torch.vtensor<[8,32,3,3],f32>
  %y = torch.operator "onnx.Conv"(%r, %w) {torch.onnx.pads = [1 : si64, 1 : si64, 1 : si64, 1 : si64]}
      : (!torch.vtensor<[1,32,16,32],f32>, !torch.vtensor<[8,32,3,3],f32>) -> !torch.vtensor<[1,8,16,32],f32>
  return %y : !torch.vtensor<[1,8,16,32],f32>
}
