// RUN: resize-opt %s --split-input-file --verify-diagnostics --convert-resize-to-tosa='strategy=resize strict'

func.func @sixteenth(%x: !torch.vtensor<[32],f32>) -> !torch.vtensor<[2],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[2]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{strategy=resize does not apply: tosa.resize needs a scale above 1/16}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[32],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}

// -----

func.func @numerator(%x: !torch.vtensor<[224],f32>) -> !torch.vtensor<[1333],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1333]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{tosa.resize needs a numerator of at most 2048}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[224],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1333],f32>
  return %y : !torch.vtensor<[1333],f32>
}

// -----

func.func @enlargement(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[600],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[600]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{tosa.resize needs a scale of at most 256}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[2],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[600],f32>
  return %y : !torch.vtensor<[600],f32>
}

// -----

func.func @length(%x: !torch.vtensor<[10000],f32>) -> !torch.vtensor<[20000],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[20000]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{tosa.resize needs lengths of at most 16383}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[10000],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[20000],f32>
  return %y : !torch.vtensor<[20000],f32>
}

// -----

func.func @border(%x: !torch.vtensor<[6],f32>) -> !torch.vtensor<[24],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[24]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{tosa.resize needs a border in [-16n, n)}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.nearest_mode = "ceil", torch.onnx.coordinate_transformation_mode = "asymmetric"}
      : (!torch.vtensor<[6],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[24],f32>
  return %y : !torch.vtensor<[24],f32>
}

// -----

func.func @offset(%x: !torch.vtensor<[65],f32>) -> !torch.vtensor<[17],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %roi = torch.vtensor.literal(dense<[0.5, 1.0]> : tensor<2xf32>) : !torch.vtensor<[2],f32>
  %sizes = torch.vtensor.literal(dense<[17]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{tosa.resize needs an offset in [-n, 16n)}}
  %y = torch.operator "onnx.Resize"(%x, %roi, %none, %sizes) {torch.onnx.coordinate_transformation_mode = "tf_crop_and_resize", torch.onnx.mode = "linear"}
      : (!torch.vtensor<[65],f32>, !torch.vtensor<[2],f32>, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[17],f32>
  return %y : !torch.vtensor<[17],f32>
}

// -----

func.func @float_rounding(%x: !torch.vtensor<[1,1,26],f32>) -> !torch.vtensor<[1,1,22],f32> {
  %int22 = torch.constant.int 22
  %list0 = torch.prim.ListConstruct %int22 : (!torch.int) -> !torch.list<int>
  %none = torch.constant.none
  // expected-error @below {{no tosa.resize gives the same pixels on axis 2 (26 to 22)}}
  %y = torch.operator "torch.aten.upsample_nearest1d"(%x, %list0, %none)
      : (!torch.vtensor<[1,1,26],f32>, !torch.list<int>, !torch.none) -> !torch.vtensor<[1,1,22],f32>
  return %y : !torch.vtensor<[1,1,22],f32>
}

// -----

func.func @cubic(%x: !torch.vtensor<[8],f32>) -> !torch.vtensor<[16],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[16]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{tosa.resize is nearest or bilinear, but axis 0 (8 to 16) is cubic(a=-0.75)}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "cubic"}
      : (!torch.vtensor<[8],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[16],f32>
  return %y : !torch.vtensor<[16],f32>
}

// -----

func.func @gradient(%x: !torch.vtensor<[1,1,8],f32>) -> !torch.vtensor<[1,1,4],f32> {
  %int8 = torch.constant.int 8
  %list0 = torch.prim.ListConstruct %int8 : (!torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %int4 = torch.constant.int 4
  %list1 = torch.prim.ListConstruct %int1, %int1, %int4 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %none = torch.constant.none
  // expected-error @below {{but axis 2 (8 to 4) is a gradient}}
  %y = torch.operator "torch.aten.upsample_linear1d_backward"(%x, %list0, %list1, %false, %none)
      : (!torch.vtensor<[1,1,8],f32>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.none) -> !torch.vtensor<[1,1,4],f32>
  return %y : !torch.vtensor<[1,1,4],f32>
}

// -----

func.func @three_axes(%x: !torch.vtensor<[2,2,2],f32>) -> !torch.vtensor<[4,4,4],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[4, 4, 4]> : tensor<3xsi64>) : !torch.vtensor<[3],si64>
  // expected-error @below {{tosa.resize takes two neighbouring axes, but 0, 1, 2 are resized}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[2,2,2],f32>, !torch.none, !torch.none, !torch.vtensor<[3],si64>) -> !torch.vtensor<[4,4,4],f32>
  return %y : !torch.vtensor<[4,4,4],f32>
}

// -----

func.func @int32(%x: !torch.vtensor<[4],si32>) -> !torch.vtensor<[8],si32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{tosa.resize has no si32 in the base profiles}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4],si32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],si32>
  return %y : !torch.vtensor<[8],si32>
}
