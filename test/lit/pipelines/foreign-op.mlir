// RUN: not resize-opt %s --resize-to-linalg-pipeline 2>&1 | FileCheck %s

// CHECK: foreign-op.mlir:{{[0-9]+}}:8: error: onnx.Unknown: failed to legalize

func.func @main(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[8],f32>
  %z = torch.operator "onnx.Unknown"(%y, %y) : (!torch.vtensor<[8],f32>, !torch.vtensor<[8],f32>) -> !torch.vtensor<[8],f32>
  return %z : !torch.vtensor<[8],f32>
}
