// RUN: resize-opt %s --convert-resize-to-iree-cpu='fuse lanes=8' --explain -o %t 2>&1 | FileCheck %s
// RUN: FileCheck %s --check-prefix=IR < %t
// RUN: resize-opt %s --convert-resize-to-iree-cpu | FileCheck %s --check-prefix=BARE

// No op is left, and neither the softmax nor the sigmoid is computed.
// IR-NOT: {{onnx\.[A-Z]|math\.exp}}
// BARE-COUNT-11: torch.operator "onnx.

// CHECK: fused: onnx.Transpose, onnx.Cast{{$}}
func.func @before(%x: !torch.vtensor<[1,8,16,3],ui8>) -> (!torch.vtensor<[1,3,16,32],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %t = torch.operator "onnx.Transpose"(%x) {torch.onnx.perm = [0 : si64, 3 : si64, 1 : si64, 2 : si64]}
      : (!torch.vtensor<[1,8,16,3],ui8>) -> !torch.vtensor<[1,3,8,16],ui8>
  %f = torch.operator "onnx.Cast"(%t) {torch.onnx.to = 1 : si64}
      : (!torch.vtensor<[1,3,8,16],ui8>) -> !torch.vtensor<[1,3,8,16],f32>
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %y = torch.operator "onnx.Resize"(%f, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  return %y : !torch.vtensor<[1,3,16,32],f32>
}

// CHECK: fused: onnx.Add, onnx.Relu{{$}}
func.func @other_tensor(%x: !torch.vtensor<[1,3,8,16],f32>, %skip: !torch.vtensor<[1,3,16,32],f32>) -> (!torch.vtensor<[1,3,16,32],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %a = torch.operator "onnx.Add"(%r, %skip)
      : (!torch.vtensor<[1,3,16,32],f32>, !torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %y = torch.operator "onnx.Relu"(%a)
      : (!torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  return %y : !torch.vtensor<[1,3,16,32],f32>
}

// CHECK: fused: onnx.Slice, onnx.Pad{{$}}
func.func @crop_and_pad(%x: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,3,20,16],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %from = torch.vtensor.literal(dense<[4]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %to = torch.vtensor.literal(dense<[20]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %axis = torch.vtensor.literal(dense<[3]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %c = torch.operator "onnx.Slice"(%r, %from, %to, %axis)
      : (!torch.vtensor<[1,3,16,32],f32>, !torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1,3,16,16],f32>
  %pads = torch.vtensor.literal(dense<[0, 0, 2, 0, 0, 0, 2, 0]> : tensor<8xsi64>) : !torch.vtensor<[8],si64>
  %y = torch.operator "onnx.Pad"(%c, %pads)
      : (!torch.vtensor<[1,3,16,16],f32>, !torch.vtensor<[8],si64>) -> !torch.vtensor<[1,3,20,16],f32>
  return %y : !torch.vtensor<[1,3,20,16],f32>
}

// CHECK: fused: onnx.Transpose{{$}}
func.func @layout(%x: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,16,32,3],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %y = torch.operator "onnx.Transpose"(%r) {torch.onnx.perm = [0 : si64, 2 : si64, 3 : si64, 1 : si64]}
      : (!torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,16,32,3],f32>
  return %y : !torch.vtensor<[1,16,32,3],f32>
}

// CHECK: fused: onnx.Concat{{$}}
func.func @concat(%x: !torch.vtensor<[1,3,8,16],f32>, %skip: !torch.vtensor<[1,3,16,32],f32>) -> (!torch.vtensor<[1,6,16,32],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %y = torch.operator "onnx.Concat"(%skip, %r) {torch.onnx.axis = 1 : si64}
      : (!torch.vtensor<[1,3,16,32],f32>, !torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,6,16,32],f32>
  return %y : !torch.vtensor<[1,6,16,32],f32>
}

// CHECK: fused: onnx.Resize, onnx.Add{{$}}
// CHECK: fused: onnx.Resize, onnx.Add{{$}}
func.func @sum(%x: !torch.vtensor<[1,3,8,16],f32>, %z: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,3,16,32],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %q = torch.operator "onnx.Resize"(%z, %none, %s)
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %y = torch.operator "onnx.Add"(%r, %q)
      : (!torch.vtensor<[1,3,16,32],f32>, !torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  return %y : !torch.vtensor<[1,3,16,32],f32>
}

// CHECK: fused: onnx.Softmax, onnx.ArgMax{{$}}
func.func @labels(%x: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,1,16,32],si64>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %p = torch.operator "onnx.Softmax"(%r) {torch.onnx.axis = 1 : si64}
      : (!torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %y = torch.operator "onnx.ArgMax"(%p) {torch.onnx.axis = 1 : si64}
      : (!torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,1,16,32],si64>
  return %y : !torch.vtensor<[1,1,16,32],si64>
}

// CHECK: fused: onnx.Sigmoid, onnx.Greater{{$}}
func.func @mask(%x: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,3,16,32],i1>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %r = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %p = torch.operator "onnx.Sigmoid"(%r)
      : (!torch.vtensor<[1,3,16,32],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  %half = torch.vtensor.literal(dense<0.5> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  %y = torch.operator "onnx.Greater"(%p, %half)
      : (!torch.vtensor<[1,3,16,32],f32>, !torch.vtensor<[1],f32>) -> !torch.vtensor<[1,3,16,32],i1>
  return %y : !torch.vtensor<[1,3,16,32],i1>
}
