// RUN: resize-opt %s --convert-resize-to-linalg=strategy=conv | FileCheck %s

// CHECK-LABEL: @period_7_stride_3(
// CHECK: linalg.depthwise_conv_1d_nwc_wcm {{.*}}strides = dense<3>
// CHECK: tensor.concat {{.*}} -> tensor<1x3x7x1xf32>
// CHECK: tensor.extract_slice {{.*}} to tensor<1x15x1xf32>
func.func @period_7_stride_3(%x: !torch.vtensor<[7],f32>) -> !torch.vtensor<[15],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[15]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.coordinate_transformation_mode = "align_corners", torch.onnx.mode = "linear"}
      : (!torch.vtensor<[7],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[15],f32>
  return %y : !torch.vtensor<[15],f32>
}

// Two phases of two taps each: no zero is multiplied.
// CHECK-LABEL: @edges_are_replicated(
// CHECK: tensor.concat {{.*}} -> tensor<1x10x5xf32>
// CHECK-COUNT-2: linalg.depthwise_conv_1d_nwc_wcm {{.*}} tensor<2x5x1xf32>)
// CHECK-NOT: linalg.depthwise_conv
func.func @edges_are_replicated(%x: !torch.vtensor<[8,5],f32>) -> !torch.vtensor<[16,5],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[16, 5]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[8,5],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[16,5],f32>
  return %y : !torch.vtensor<[16,5],f32>
}
