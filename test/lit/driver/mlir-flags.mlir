// RUN: resize-opt %s --convert-resize-to-linalg --cse --mlir-disable-threading --allow-unregistered-dialect \
// RUN:   --mlir-print-ir-before-all --mlir-timing --mlir-elide-elementsattrs-if-larger=4 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=LOG < %t

// LOG: IR Dump Before ConvertResizeToLinalg
// LOG: onnx.Resize
// LOG: IR Dump Before CSE
// LOG: Total Execution Time
// LOG-NEXT: convert-resize-to-linalg
// LOG-NEXT: cse

// CHECK: dense_resource<__elided__>
func.func @main(%x: !torch.vtensor<[1,3,8,16],f32>) -> (!torch.vtensor<[1,3,16,32],f32>)
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %s = torch.vtensor.literal(dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %y = torch.operator "onnx.Resize"(%x, %none, %s) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,3,8,16],f32>, !torch.none, !torch.vtensor<[4],f32>) -> !torch.vtensor<[1,3,16,32],f32>
  return %y : !torch.vtensor<[1,3,16,32],f32>
}
