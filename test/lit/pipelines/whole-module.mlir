// RUN: resize-opt %s --resize-to-linalg-pipeline | FileCheck %s --check-prefix=LINALG
// RUN: resize-opt %s --resize-to-tosa-pipeline | FileCheck %s --check-prefix=TOSA
// RUN: resize-opt %s --resize-to-iree-cpu-pipeline=fuse=false | FileCheck %s --check-prefix=CPU

// LINALG-NOT: torch
// LINALG: func.func @main(%{{.*}}: tensor<1x2x4x4xf32>) -> tensor<1x2x7x7xf32>
// LINALG-NOT: torch

// TOSA-NOT: torch
// TOSA: "tosa.resize"
// TOSA: "tosa.add"
// TOSA-NOT: torch

// CPU: "flow.dispatch"
// CPU: torch.operator "onnx.Add"

func.func @main(%x: !torch.vtensor<[1,2,4,4],f32>) -> !torch.vtensor<[?,?,?,?],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 2, 7, 7]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,2,4,4],f32>, !torch.none, !torch.none, !torch.vtensor<[4],si64>) -> !torch.vtensor<[?,?,?,?],f32>
  %other = torch.vtensor.literal(dense<1.0> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  %z = torch.operator "onnx.Add"(%y, %other) : (!torch.vtensor<[?,?,?,?],f32>, !torch.vtensor<[1],f32>) -> !torch.vtensor<[?,?,?,?],f32>
  return %z : !torch.vtensor<[?,?,?,?],f32>
}
