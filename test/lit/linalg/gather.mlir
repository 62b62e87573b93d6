// RUN: resize-opt %s --convert-resize-to-linalg=strategy=gather | FileCheck %s

// CHECK-LABEL: @nearest_is_one_copy(
// CHECK-DAG: arith.constant dense<[0, 0, 1]> : tensor<3xi32>
// CHECK-DAG: arith.constant dense<[0, 0, 1, 2, 2]> : tensor<5xi32>
// CHECK: linalg.generic
// CHECK: tensor.extract
// CHECK-NOT: arith.mulf
// CHECK-NOT: linalg.generic
// CHECK: return
func.func @nearest_is_one_copy(%x: !torch.vtensor<[1,1,2,3],f32>) -> !torch.vtensor<[1,1,3,5],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 1, 3, 5]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[1,1,2,3],f32>, !torch.none, !torch.none, !torch.vtensor<[4],si64>) -> !torch.vtensor<[1,1,3,5],f32>
  return %y : !torch.vtensor<[1,1,3,5],f32>
}

// The axis that shrinks goes first.
// CHECK-LABEL: @one_pass_per_axis(
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<1x1x2x2xf32>)
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<1x1x4x2xf32>)
func.func @one_pass_per_axis(%x: !torch.vtensor<[1,1,2,8],f32>) -> !torch.vtensor<[1,1,4,2],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 1, 4, 2]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,1,2,8],f32>, !torch.none, !torch.none, !torch.vtensor<[4],si64>) -> !torch.vtensor<[1,1,4,2],f32>
  return %y : !torch.vtensor<[1,1,4,2],f32>
}

// CHECK-LABEL: @sums_stay_wide(
// CHECK: outs(%{{.*}} : tensor<2x3xf32>)
// CHECK: arith.extf
// CHECK: outs(%{{.*}} : tensor<3x3xbf16>)
// CHECK: arith.truncf
func.func @sums_stay_wide(%x: !torch.vtensor<[2,2],bf16>) -> !torch.vtensor<[3,3],bf16>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[3, 3]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[2,2],bf16>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[3,3],bf16>
  return %y : !torch.vtensor<[3,3],bf16>
}

// CHECK-LABEL: @wide_filter_is_a_reduction(
// CHECK: arith.constant {{.*}} : tensor<5x40xf32>
// CHECK: "reduction"
func.func @wide_filter_is_a_reduction(%x: !torch.vtensor<[100],f32>) -> !torch.vtensor<[5],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[5]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.antialias = 1 : si64, torch.onnx.mode = "linear"}
      : (!torch.vtensor<[100],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[5],f32>
  return %y : !torch.vtensor<[5],f32>
}

// CHECK-LABEL: @crop_fills_the_outside(
// CHECK: %[[FILL:.*]] = arith.constant 7.000000e+00 : f32
// CHECK: arith.select %{{.*}}, %[[FILL]], %
func.func @crop_fills_the_outside(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[5],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %roi = torch.vtensor.literal(dense<[0.5, 1.5]> : tensor<2xf32>) : !torch.vtensor<[2],f32>
  %sizes = torch.vtensor.literal(dense<[5]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %roi, %none, %sizes) {torch.onnx.extrapolation_value = 7.0 : f32, torch.onnx.coordinate_transformation_mode = "tf_crop_and_resize", torch.onnx.mode = "linear"}
      : (!torch.vtensor<[4],f32>, !torch.vtensor<[2],f32>, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[5],f32>
  return %y : !torch.vtensor<[5],f32>
}

// CHECK-LABEL: @registered_gradient(
// CHECK-NOT: scatter
// CHECK: linalg.generic
// CHECK: arith.addf
// CHECK-NOT: torch.aten.upsample
// CHECK: return
func.func @registered_gradient(%x: !torch.vtensor<[1,1,4,4],f32>) -> !torch.vtensor<[1,1,2,2],f32> {
  %int4 = torch.constant.int 4
  %list0 = torch.prim.ListConstruct %int4, %int4 : (!torch.int, !torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %list1 = torch.prim.ListConstruct %int1, %int1, %int2, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %none = torch.constant.none
  %y = torch.aten.upsample_nearest2d_backward %x, %list0, %list1, %none, %none
      : !torch.vtensor<[1,1,4,4],f32>, !torch.list<int>, !torch.list<int>, !torch.none, !torch.none -> !torch.vtensor<[1,1,2,2],f32>
  return %y : !torch.vtensor<[1,1,2,2],f32>
}

// CHECK-LABEL: @identity(
// CHECK-NOT: linalg
// CHECK: return
func.func @identity(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[2, 3]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[2,3],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[2,3],f32>
  return %y : !torch.vtensor<[2,3],f32>
}
