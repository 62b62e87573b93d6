// RUN: resize-opt %s --split-input-file --verify-diagnostics --convert-resize-to-linalg=strict
// RUN: resize-opt %s --split-input-file --verify-diagnostics --convert-resize-to-tosa=strict
// RUN: resize-opt %s --split-input-file --verify-diagnostics --convert-resize-to-iree-cpu=strict

func.func @mode(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{onnx.Resize: unknown `mode` "area"; use one of nearest, linear, cubic}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "area"}
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @coordinates(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{unknown `coordinate_transformation_mode` "centre"}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.coordinate_transformation_mode = "centre"}
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @string_type(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{attribute `mode` must be a string, but is 3 : si64}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = 3 : si64}
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @float_type(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{attribute `cubic_coeff_a` must be a float}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.cubic_coeff_a = "steep"}
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @not_finite(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{attribute `cubic_coeff_a` must be finite}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.cubic_coeff_a = 0x7F800000 : f32}
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @flag(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{attribute `antialias` must be 0 or 1, but is 2}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.antialias = 2 : si64}
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @unknown_attribute(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{unknown attribute `sharpen`}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.sharpen = 1 : si64}
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @early_cubic(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 9 : si64} {
  %scales = torch.vtensor.literal(dense<[2.0]> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  // expected-error @below {{onnx.Upsample: unknown `mode` "cubic"}}
  %y = torch.operator "onnx.Upsample"(%x, %scales) {torch.onnx.mode = "cubic"}
      : (!torch.vtensor<[4],f32>, !torch.vtensor<[1],f32>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @both(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %scales = torch.vtensor.literal(dense<[2.0]> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{needs exactly one of `scales` and `sizes`, but both are given}}
  %y = torch.operator "onnx.Resize"(%x, %none, %scales, %sizes)
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.vtensor<[1],f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @neither(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  // expected-error @below {{but neither is given}}
  %y = torch.operator "onnx.Resize"(%x)
      : (!torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @count(%x: !torch.vtensor<[4,4],f32>) -> !torch.vtensor<[4,8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{`sizes` must have 2 values, but has 1}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4,4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[4,8],f32>
  return %y : !torch.vtensor<[4,8],f32>
}

// -----

func.func @roi_count(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %roi = torch.vtensor.literal(dense<[0.0]> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{`roi` must have 2 values, but has 1}}
  %y = torch.operator "onnx.Resize"(%x, %roi, %none, %sizes) {torch.onnx.coordinate_transformation_mode = "tf_crop_and_resize"}
      : (!torch.vtensor<[4],f32>, !torch.vtensor<[1],f32>, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @roi_nan(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %roi = torch.vtensor.literal(dense<[0.0, 0x7FC00000]> : tensor<2xf32>) : !torch.vtensor<[2],f32>
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{`roi` must be finite}}
  %y = torch.operator "onnx.Resize"(%x, %roi, %none, %sizes) {torch.onnx.coordinate_transformation_mode = "tf_crop_and_resize"}
      : (!torch.vtensor<[4],f32>, !torch.vtensor<[2],f32>, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @negative_scale(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[?],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %scales = torch.vtensor.literal(dense<[-2.0]> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  // expected-error @below {{`scales` must be positive and finite, but is -2.0}}
  %y = torch.operator "onnx.Resize"(%x, %none, %scales)
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.vtensor<[1],f32>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

// -----

func.func @nan_scale(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[?],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %scales = torch.vtensor.literal(dense<[0x7FC00000]> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  // expected-error @below {{`scales` must be positive and finite, but is nan}}
  %y = torch.operator "onnx.Resize"(%x, %none, %scales)
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.vtensor<[1],f32>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

// -----

func.func @zero_size(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[?],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[0]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{`sizes` must be positive, but is 0}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

// -----

func.func @repeated_axes(%x: !torch.vtensor<[4,4],f32>) -> !torch.vtensor<[8,8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8, 8]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  // expected-error @below {{`axes` [1, -1] repeats an axis}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.axes = [1 : si64, -1 : si64]}
      : (!torch.vtensor<[4,4],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[8,8],f32>
  return %y : !torch.vtensor<[8,8],f32>
}

// -----

func.func @axis_out_of_range(%x: !torch.vtensor<[4,4],f32>) -> !torch.vtensor<[8,8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8, 8]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  // expected-error @below {{`axes` [0, 2] is out of range for rank 2}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.axes = [0 : si64, 2 : si64]}
      : (!torch.vtensor<[4,4],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[8,8],f32>
  return %y : !torch.vtensor<[8,8],f32>
}

// -----

func.func @contradicts_sizes(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[9],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{the result type has length 9 on axis 0, which contradicts `sizes` (8)}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[9],f32>
  return %y : !torch.vtensor<[9],f32>
}

// -----

func.func @contradicts_scales(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[9],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %scales = torch.vtensor.literal(dense<[2.0]> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  // expected-error @below {{contradicts `scales` (8)}}
  %y = torch.operator "onnx.Resize"(%x, %none, %scales)
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.vtensor<[1],f32>) -> !torch.vtensor<[9],f32>
  return %y : !torch.vtensor<[9],f32>
}

// -----

func.func @result_element(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f16>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{must have the rank and the element type of the input}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f16>
  return %y : !torch.vtensor<[8],f16>
}

// -----

func.func @unranked(%x: !torch.vtensor<*,f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{the input operand must be a ranked value tensor}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<*,f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @complex(%x: !torch.vtensor<[4],complex<f32>>) -> !torch.vtensor<[8],complex<f32>>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{the input operand has element type complex<f32>}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4],complex<f32>>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],complex<f32>>
  return %y : !torch.vtensor<[8],complex<f32>>
}

// -----

func.func @linear_bool(%x: !torch.vtensor<[4],i1>) -> !torch.vtensor<[8],i1>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{a bool input has nothing to interpolate; use mode nearest}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[4],i1>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],i1>
  return %y : !torch.vtensor<[8],i1>
}

// -----

func.func @from_nothing(%x: !torch.vtensor<[0],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{axis 0 of the input must not be empty unless the result is}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[0],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  return %y : !torch.vtensor<[8],f32>
}

// -----

func.func @too_long(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[1099511627776],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1099511627776]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{the length of axis 0 must be at most the limit of 33554432}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1099511627776],f32>
  return %y : !torch.vtensor<[1099511627776],f32>
}

// -----

func.func @too_many_elements(%x: !torch.vtensor<[1099511627776,1099511627776,4],f32>) -> !torch.vtensor<[?,?,8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %scales = torch.vtensor.literal(dense<[1.0, 1.0, 2.0]> : tensor<3xf32>) : !torch.vtensor<[3],f32>
  // expected-error @below {{the number of elements must be at most the limit}}
  %y = torch.operator "onnx.Resize"(%x, %none, %scales)
      : (!torch.vtensor<[1099511627776,1099511627776,4],f32>, !torch.none, !torch.vtensor<[3],f32>) -> !torch.vtensor<[?,?,8],f32>
  return %y : !torch.vtensor<[?,?,8],f32>
}

// -----

func.func @table_too_large(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[30000000],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[30000000]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  // expected-error @below {{outputs × taps on axis 0 must be at most the limit of 67108864, but is 120000000}}
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "cubic"}
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[30000000],f32>
  return %y : !torch.vtensor<[30000000],f32>
}
