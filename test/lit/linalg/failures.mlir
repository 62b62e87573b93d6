// RUN: resize-opt %s --split-input-file --verify-diagnostics --convert-resize-to-linalg='strategy=conv strict'

func.func @no_short_period(%x: !torch.vtensor<[224],f32>) -> !torch.vtensor<[1333],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1333]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{strategy=conv does not apply: the weights of axis 0 (224 to 1333) do not repeat with a period of at most 64 outputs; use strategy=auto or gather}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[224],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1333],f32>
  return %y : !torch.vtensor<[1333],f32>
}

// -----

func.func @dynamic(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{the weights of axis 0 are known only at run time}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[?],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}
