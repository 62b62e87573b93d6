// RUN: resize-opt %s --split-input-file --verify-diagnostics --convert-resize-to-tosa=strict

func.func @dynamic_length(%x: !torch.vtensor<[1,?],f32>) -> !torch.vtensor<[1,8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 8]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  // expected-error @below {{TOSA needs static lengths, but axis 1 is dynamic; fix the input shape and the sizes, or use --convert-resize-to-linalg}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[1,?],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[1,8],f32>
  return %y : !torch.vtensor<[1,8],f32>
}

// -----

func.func @run_time_scales(%x: !torch.vtensor<[4],f32>, %scales: !torch.vtensor<[1],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  // expected-error @below {{TOSA needs constant scales and roi, but those of axis 0 are known only at run time}}
  %y = torch.operator "onnx.Resize"(%x, %none, %scales)
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.vtensor<[1],f32>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @f64(%x: !torch.vtensor<[4],f64>) -> !torch.vtensor<[8],f64>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{TOSA 1.0 has no f64; cast to f32, or use --convert-resize-to-linalg}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4],f64>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f64>
  return %y : !torch.vtensor<[8],f64>
}

// -----

func.func @ui32(%x: !torch.vtensor<[4],ui32>) -> !torch.vtensor<[8],ui32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{TOSA sums in f32, which does not hold every ui32}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[4],ui32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],ui32>
  return %y : !torch.vtensor<[8],ui32>
}

// -----

func.func @empty(%x: !torch.vtensor<[0,4],f32>) -> !torch.vtensor<[0,8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[0, 8]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  // expected-error @below {{TOSA has no empty tensors}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[0,4],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[0,8],f32>
  return %y : !torch.vtensor<[0,8],f32>
}

// -----

func.func @rank_7(%x: !torch.vtensor<[1,1,1,1,1,1,4],f32>) -> !torch.vtensor<[1,1,1,1,1,1,8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 1, 1, 1, 1, 1, 8]> : tensor<7xsi64>) : !torch.vtensor<[7],si64>
  // expected-error @below {{TOSA has no rank above 6}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[1,1,1,1,1,1,4],f32>, !torch.none, !torch.none, !torch.vtensor<[7],si64>) -> !torch.vtensor<[1,1,1,1,1,1,8],f32>
  return %y : !torch.vtensor<[1,1,1,1,1,1,8],f32>
}

// -----

func.func @too_large(%x: !torch.vtensor<[100000,4],f32>) -> !torch.vtensor<[100000,8000],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[100000, 8000]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  // expected-error @below {{TOSA's level 8k has no tensor of 2 GiB}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[100000,4],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[100000,8000],f32>
  return %y : !torch.vtensor<[100000,8000],f32>
}
