// RUN: resize-opt %s --split-input-file --verify-diagnostics --convert-resize-to-tosa='strategy=conv strict'

func.func @no_short_period(%x: !torch.vtensor<[224],f32>) -> !torch.vtensor<[1333],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1333]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{do not repeat with a period of at most 64 outputs}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[224],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1333],f32>
  return %y : !torch.vtensor<[1333],f32>
}

// -----

func.func @int32(%x: !torch.vtensor<[4],si32>) -> !torch.vtensor<[8],si32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{TOSA convolves in f32, which would not copy si32 exactly}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4],si32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],si32>
  return %y : !torch.vtensor<[8],si32>
}

// -----

func.func @long_stride(%x: !torch.vtensor<[20000],f32>) -> !torch.vtensor<[2],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[2]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{axis 0 needs a kernel or a stride past 8192}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[20000],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}
