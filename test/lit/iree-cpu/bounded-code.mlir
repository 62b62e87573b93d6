// RUN: resize-opt %s --convert-resize-to-iree-cpu | FileCheck %s

// CHECK-LABEL: "stream.executable"
// CHECK-NOT: tensor<1000000x
// CHECK: scf.for
// CHECK: @million_samples(
// CHECK: "flow.dispatch"
func.func @million_samples(%x: !torch.vtensor<[500000],f32>) -> !torch.vtensor<[1000000],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1000000]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[500000],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1000000],f32>
  return %y : !torch.vtensor<[1000000],f32>
}

// The same resize again shares the executable.
// CHECK-NOT: "stream.executable"
// CHECK: @twin(
// CHECK: "flow.dispatch"
func.func @twin(%x: !torch.vtensor<[500000],f32>) -> !torch.vtensor<[1000000],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1000000]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[500000],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1000000],f32>
  return %y : !torch.vtensor<[1000000],f32>
}
