// RUN: resize-opt %s --convert-resize-to-linalg | FileCheck %s

// CHECK-LABEL: @whole_nearest_is_a_broadcast(
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<3x2x4x3xf32>)
// CHECK-NOT: tensor.extract 
// CHECK: tensor.collapse_shape
func.func @whole_nearest_is_a_broadcast(%x: !torch.vtensor<[3,4],f32>) -> !torch.vtensor<[6,12],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[6, 12]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[3,4],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[6,12],f32>
  return %y : !torch.vtensor<[6,12],f32>
}

// CHECK-LABEL: @short_period_is_sliced(
// CHECK: tensor.concat
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<3x8x4xf32>)
// CHECK-NOT: tensor.extract 
// CHECK: return
func.func @short_period_is_sliced(%x: !torch.vtensor<[3,8],f32>) -> !torch.vtensor<[3,32],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[3, 32]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[3,8],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[3,32],f32>
  return %y : !torch.vtensor<[3,32],f32>
}

// CHECK-LABEL: @long_period_is_gathered(
// CHECK-NOT: tensor.concat
// CHECK: tensor.extract 
func.func @long_period_is_gathered(%x: !torch.vtensor<[3,31],f32>) -> !torch.vtensor<[3,64],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[3, 64]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[3,31],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[3,64],f32>
  return %y : !torch.vtensor<[3,64],f32>
}
