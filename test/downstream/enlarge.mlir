func.func @main(%x: !torch.vtensor<[1,8,16,16],si8>) -> !torch.vtensor<[1,8,32,32],si8>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %scales = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %y = torch.operator "onnx.Resize"(%x, %none, %scales) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,8,16,16],si8>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,8,32,32],si8>
  return %y : !torch.vtensor<[1,8,32,32],si8>
}
