// RUN: resize-opt %s --convert-resize-to-tosa | FileCheck %s

// In the form that Ethos-U55 takes.
// CHECK-LABEL: sym_name = "nearest_2x"
// CHECK: %[[SCALE:.*]] = "tosa.const_shape"() <{values = dense<[4, 2, 4, 2]>
// CHECK: %[[OFFSET:.*]] = "tosa.const_shape"() <{values = dense<-1>
// CHECK: %[[BORDER:.*]] = "tosa.const_shape"() <{values = dense<1>
// CHECK: "tosa.transpose"
// CHECK: "tosa.resize"(%{{.*}}, %[[SCALE]], %[[OFFSET]], %[[BORDER]]) {{.*}}NEAREST_NEIGHBOR
func.func @nearest_2x(%x: !torch.vtensor<[1,8,4,4],si8>) -> !torch.vtensor<[1,8,8,8],si8>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 8, 8, 8]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[1,8,4,4],si8>, !torch.none, !torch.none, !torch.vtensor<[4],si64>) -> !torch.vtensor<[1,8,8,8],si8>
  return %y : !torch.vtensor<[1,8,8,8],si8>
}

// CHECK-LABEL: sym_name = "channels_last"
// CHECK-NOT: tosa.transpose
// CHECK: "tosa.resize"{{.*}}BILINEAR
// CHECK-NOT: tosa.transpose
func.func @channels_last(%x: !torch.vtensor<[1,4,4,3],f32>) -> !torch.vtensor<[1,7,7,3],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 7, 7, 3]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.coordinate_transformation_mode = "align_corners", torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,4,4,3],f32>, !torch.none, !torch.none, !torch.vtensor<[4],si64>) -> !torch.vtensor<[1,7,7,3],f32>
  return %y : !torch.vtensor<[1,7,7,3],f32>
}

// CHECK-LABEL: sym_name = "int8"
// CHECK: "tosa.resize"{{.*}} -> tensor<1x8x8x3xi32>
// CHECK-NEXT: "tosa.rescale"
func.func @int8(%x: !torch.vtensor<[1,4,4,3],si8>) -> !torch.vtensor<[1,8,8,3],si8>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 8, 8, 3]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,4,4,3],si8>, !torch.none, !torch.none, !torch.vtensor<[4],si64>) -> !torch.vtensor<[1,8,8,3],si8>
  return %y : !torch.vtensor<[1,8,8,3],si8>
}

// CHECK-LABEL: sym_name = "cubic_takes_conv"
// CHECK: "tosa.depthwise_conv2d"
func.func @cubic_takes_conv(%x: !torch.vtensor<[8],f32>) -> !torch.vtensor<[16],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[16]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "cubic"}
      : (!torch.vtensor<[8],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[16],f32>
  return %y : !torch.vtensor<[16],f32>
}

// CHECK-LABEL: sym_name = "long_period_takes_gather"
// CHECK: "tosa.gather"
func.func @long_period_takes_gather(%x: !torch.vtensor<[31],f32>) -> !torch.vtensor<[64],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[64]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "cubic"}
      : (!torch.vtensor<[31],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[64],f32>
  return %y : !torch.vtensor<[64],f32>
}

// CHECK-LABEL: sym_name = "identity"
// CHECK-NOT: "tosa.
func.func @identity(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[2, 3]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[2,3],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[2,3],f32>
  return %y : !torch.vtensor<[2,3],f32>
}
