// RUN: resize-opt %s --convert-resize-to-linalg=strict --explain -o %t 2>&1 | FileCheck %s

// CHECK: read: f32 1x3x4x2 -> 1x6x8x2; axis 1: linear; axis 2: linear
func.func @negative_axes(%x: !torch.vtensor<[1,3,4,2],f32>) -> !torch.vtensor<[1,?,?,2],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %scales = torch.vtensor.literal(dense<[2.0, 2.0]> : tensor<2xf32>) : !torch.vtensor<[2],f32>
  %y = torch.operator "onnx.Resize"(%x, %none, %scales) {torch.onnx.axes = [-2 : si64, 1 : si64], torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,4,2],f32>, !torch.none, !torch.vtensor<[2],f32>) -> !torch.vtensor<[1,?,?,2],f32>
  return %y : !torch.vtensor<[1,?,?,2],f32>
}

// CHECK: read: f32 2x4 -> 2x3
func.func @aspect_policy(%x: !torch.vtensor<[2,4],f32>) -> !torch.vtensor<[?,?],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[3, 3]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.keep_aspect_ratio_policy = "not_larger"}
      : (!torch.vtensor<[2,4],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,?],f32>
  return %y : !torch.vtensor<[?,?],f32>
}

// CHECK: read: f32 10 -> 7
func.func @float32_product(%x: !torch.vtensor<[10],f32>) -> !torch.vtensor<[?],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %scales = torch.vtensor.literal(dense<[0.7]> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  %y = torch.operator "onnx.Resize"(%x, %none, %scales)
      : (!torch.vtensor<[10],f32>, !torch.none, !torch.vtensor<[1],f32>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

// CHECK: read: f32 5 -> 3; axis 0: nearest(ceil if shrinking)
func.func @opset_10(%x: !torch.vtensor<[5],f32>) -> !torch.vtensor<[3],f32>
    attributes {torch.onnx_meta.opset_version = 10 : si64} {
  %scales = torch.vtensor.literal(dense<[0.6]> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  %y = torch.operator "onnx.Resize"(%x, %scales)
      : (!torch.vtensor<[5],f32>, !torch.vtensor<[1],f32>) -> !torch.vtensor<[3],f32>
  return %y : !torch.vtensor<[3],f32>
}

// CHECK: read: f32 1x1x5x5 -> 1x1x8x8; axis 2: linear
func.func @eight_fifths(%x: !torch.vtensor<[1,1,5,5],f32>) -> !torch.vtensor<[1,1,8,8],f32> {
  %none = torch.constant.none
  %true = torch.constant.bool true
  %float1_6 = torch.constant.float 1.6
  %list0 = torch.prim.ListConstruct %float1_6, %float1_6 : (!torch.float, !torch.float) -> !torch.list<float>
  %y = torch.aten.upsample_bilinear2d.vec %x, %none, %true, %list0
      : !torch.vtensor<[1,1,5,5],f32>, !torch.none, !torch.bool, !torch.list<float> -> !torch.vtensor<[1,1,8,8],f32>
  return %y : !torch.vtensor<[1,1,8,8],f32>
}

// CHECK: read: f32 1x1x4x4 -> 1x1x8x8; axis 2: cubic(a=-0.5), antialiased
func.func @pytorch_mode(%x: !torch.vtensor<[1,1,4,4],f32>) -> !torch.vtensor<[1,1,8,8],f32> {
  %int8 = torch.constant.int 8
  %list0 = torch.prim.ListConstruct %int8, %int8 : (!torch.int, !torch.int) -> !torch.list<int>
  %none = torch.constant.none
  %mode = torch.constant.str "bicubic"
  %false = torch.constant.bool false
  %true = torch.constant.bool true
  %y = torch.aten.__interpolate.size_list_scale_list %x, %list0, %none, %mode, %false, %none, %true
      : !torch.vtensor<[1,1,4,4],f32>, !torch.list<int>, !torch.none, !torch.str, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[1,1,8,8],f32>
  return %y : !torch.vtensor<[1,1,8,8],f32>
}

// CHECK: read: f32 1x1x4x4 -> 1x1x8x8; axis 2: nearest(ceil)
func.func @packed_mode(%x: !torch.vtensor<[1,1,4,4],f32>) -> !torch.vtensor<[1,1,8,8],f32> {
  %int8 = torch.constant.int 8
  %list0 = torch.prim.ListConstruct %int8, %int8 : (!torch.int, !torch.int) -> !torch.list<int>
  %none = torch.constant.none
  %mode = torch.constant.str "nearest_half_pixel,ceil"
  %false = torch.constant.bool false
  %y = torch.aten.__interpolate.size_list_scale_list %x, %list0, %none, %mode, %false, %none, %false
      : !torch.vtensor<[1,1,4,4],f32>, !torch.list<int>, !torch.none, !torch.str, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[1,1,8,8],f32>
  return %y : !torch.vtensor<[1,1,8,8],f32>
}

// CHECK: read: f32 4 -> 12
func.func @resource(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[?],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %scales = torch.vtensor.literal(dense_resource<three> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  %y = torch.operator "onnx.Resize"(%x, %none, %scales)
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.vtensor<[1],f32>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

{-# dialect_resources: { builtin: { three: "0x0400000000004040" } } #-}
