// RUN: resize-opt %s --convert-resize-to-iree-cpu='fuse lanes=8' --explain -o %t 2>&1 | FileCheck %s

// CHECK: declined: onnx.Relu: what it takes has another user, func.return
func.func @second_user(%x: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,3,16,32],f32>, !torch.vtensor<[1,3,16,32],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %y = torch.operator "onnx.Relu"(%r)
      : (!torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  return %y, %r : !torch.vtensor<[1,3,16,32],f32>, !torch.vtensor<[1,3,16,32],f32>
}

// CHECK: declined: onnx.Relu: its result has another user
func.func @second_user_before(%x: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,3,16,32],f32>, !torch.vtensor<[1,3,8,16],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %a = torch.operator "onnx.Relu"(%x)
      : (!torch.vtensor<[1,3,8,16],f32>) -> !torch.vtensor<[1,3,8,16],f32>
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %y = torch.operator "onnx.Resize"(%a, %none, %s)
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  return %y, %a : !torch.vtensor<[1,3,16,32],f32>, !torch.vtensor<[1,3,8,16],f32>
}

// CHECK: declined: onnx.Relu: IREE fuses it into the matrix product before it
func.func @after_a_convolution(%x: !torch.vtensor<[1,3,8,16],f32>, %w: !torch.vtensor<[3,3,1,1],f32>) -> (!torch.vtensor<[1,3,16,32],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %c = torch.operator "onnx.Conv"(%x, %w)
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.vtensor<[3,3,1,1],f32>) -> !torch.vtensor<[1,3,8,16],f32>
  %a = torch.operator "onnx.Relu"(%c)
      : (!torch.vtensor<[1,3,8,16],f32>) -> !torch.vtensor<[1,3,8,16],f32>
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %y = torch.operator "onnx.Resize"(%a, %none, %s)
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  return %y : !torch.vtensor<[1,3,16,32],f32>
}

// CHECK: declined: onnx.Add: it broadcasts the resize
func.func @broadcast(%x: !torch.vtensor<[1,3,8,16],f32>, %more: !torch.vtensor<[5,3,16,32],f32>) -> (!torch.vtensor<[5,3,16,32],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %y = torch.operator "onnx.Add"(%r, %more)
      : (!torch.vtensor<[1,3,16,32],f32>, !torch.vtensor<[5,3,16,32],f32>) -> !torch.vtensor<[5,3,16,32],f32>
  return %y : !torch.vtensor<[5,3,16,32],f32>
}

// CHECK: declined: onnx.Softmax: a softmax is dropped only where
func.func @softmax_on_another_axis(%x: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,1,16,32],si64>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %p = torch.operator "onnx.Softmax"(%r)
      : (!torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %y = torch.operator "onnx.ArgMax"(%p) {torch.onnx.axis = 1 : si64}
      : (!torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,1,16,32],si64>
  return %y : !torch.vtensor<[1,1,16,32],si64>
}

// CHECK: declined: onnx.ArgMax: it reduces an axis that is resized
func.func @argmax_of_a_resized_axis(%x: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,3,1,32],si64>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %y = torch.operator "onnx.ArgMax"(%r) {torch.onnx.axis = 2 : si64}
      : (!torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,3,1,32],si64>
  return %y : !torch.vtensor<[1,3,1,32],si64>
}

// CHECK: declined: onnx.Pad: it does not pad with a constant
func.func @reflection(%x: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,3,20,32],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %pads = torch.vtensor.literal(dense<[0, 0, 2, 0, 0, 0, 2, 0]> : tensor<8xsi64>) : !torch.vtensor<[8],si64>
  %y = torch.operator "onnx.Pad"(%r, %pads) {torch.onnx.mode = "reflect"}
      : (!torch.vtensor<[1,3,16,32],f32>, !torch.vtensor<[8],si64>) -> !torch.vtensor<[1,3,20,32],f32>
  return %y : !torch.vtensor<[1,3,20,32],f32>
}

// CHECK: declined: onnx.Slice: it has a step
func.func @strided_crop(%x: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,3,1,32],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %from = torch.vtensor.literal(dense<[0]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %two = torch.vtensor.literal(dense<[2]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Slice"(%r, %from, %two, %two, %two)
      : (!torch.vtensor<[1,3,16,32],f32>, !torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1,3,1,32],f32>
  return %y : !torch.vtensor<[1,3,1,32],f32>
}

// CHECK: declined: onnx.Cast: a kernel has no cast from f32 to f64
func.func @wide_type(%x: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,3,16,32],f64>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %y = torch.operator "onnx.Cast"(%r) {torch.onnx.to = 11 : si64}
      : (!torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,3,16,32],f64>
  return %y : !torch.vtensor<[1,3,16,32],f64>
}

// CHECK: declined: onnx.Transpose: fused, it would take an estimated
func.func @costly_layout(%x: !torch.vtensor<[1,32,16,32],f32>, %skip: !torch.vtensor<[1,32,32,64],f32>) -> (!torch.vtensor<[1,32,64,32],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,32,16,32],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,32,32,64],f32>
  %a = torch.operator "onnx.Add"(%r, %skip)
      : (!torch.vtensor<[1,32,32,64],f32>, !torch.vtensor<[1,32,32,64],f32>) -> !torch.vtensor<[1,32,32,64],f32>
  %y = torch.operator "onnx.Transpose"(%a) {torch.onnx.perm = [0 : si64, 2 : si64, 3 : si64, 1 : si64]}
      : (!torch.vtensor<[1,32,32,64],f32>) -> !torch.vtensor<[1,32,64,32],f32>
  return %y : !torch.vtensor<[1,32,64,32],f32>
}
