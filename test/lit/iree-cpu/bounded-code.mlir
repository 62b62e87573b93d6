// RUN: resize-opt %s --convert-resize-to-iree-cpu | FileCheck %s
// RUN: resize-opt %s --convert-resize-to-iree-cpu --explain -o %t 2>&1 | FileCheck %s --check-prefix=FORM

// FORM: chose: kernel (shuffle loop,

// CHECK-LABEL: "stream.executable"
// CHECK-NOT: tensor<{{[0-9][0-9][0-9][0-9]+}}x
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
