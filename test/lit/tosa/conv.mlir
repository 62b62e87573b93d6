// RUN: resize-opt %s --convert-resize-to-tosa=strategy=conv | FileCheck %s

// CHECK-LABEL: sym_name = "phases_share_a_convolution"
// CHECK: "tosa.concat"{{.*}} -> tensor<1x10x1xf32>
// CHECK-COUNT-2: "tosa.depthwise_conv2d"{{.*}} tensor<2x1x1x2xf32>
// CHECK-NOT: "tosa.transpose"
func.func @phases_share_a_convolution(%x: !torch.vtensor<[8],f32>) -> !torch.vtensor<[32],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[32]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[8],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[32],f32>
  return %y : !torch.vtensor<[32],f32>
}

// CHECK-LABEL: sym_name = "shrinking_strides"
// CHECK: "tosa.depthwise_conv2d"{{.*}}stride = array<i64: 2, 1>
func.func @shrinking_strides(%x: !torch.vtensor<[16,3],f32>) -> !torch.vtensor<[8,3],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8, 3]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[16,3],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[8,3],f32>
  return %y : !torch.vtensor<[8,3],f32>
}
