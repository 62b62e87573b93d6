// RUN: resize-opt %s --convert-resize-to-linalg | FileCheck %s

// CHECK-LABEL: @static_axis_keeps_its_table(
// CHECK-DAG: arith.constant {{.*}} : tensor<5xf32>
// CHECK: cf.assert %{{.*}}, "onnx.Resize: axis 0 of the input must not be empty
// CHECK: math.floor
func.func @static_axis_keeps_its_table(%x: !torch.vtensor<[?,3],f32>) -> !torch.vtensor<[4,5],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[4, 5]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[?,3],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[4,5],f32>
  return %y : !torch.vtensor<[4,5],f32>
}

// CHECK-LABEL: @run_time_scales(
// CHECK: cf.assert %{{.*}}, "onnx.Resize: `scales` must be positive and finite"
// CHECK: linalg.generic
func.func @run_time_scales(%x: !torch.vtensor<[3],f32>, %scales: !torch.vtensor<[1],f32>) -> !torch.vtensor<[?],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %y = torch.operator "onnx.Resize"(%x, %none, %scales) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[3],f32>, !torch.none, !torch.vtensor<[1],f32>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

// CHECK-LABEL: @coordinates_are_never_16_bit(
// CHECK-NOT: to f16
// CHECK: math.floor %{{.*}} : f32
func.func @coordinates_are_never_16_bit(%x: !torch.vtensor<[?],f16>) -> !torch.vtensor<[5],f16>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[5]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[?],f16>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[5],f16>
  return %y : !torch.vtensor<[5],f16>
}
