// RUN: resize-opt %s --convert-resize-to-iree-cpu | FileCheck %s --check-prefix=BARE
// RUN: resize-opt %s --convert-resize-to-iree-cpu='samplers fuse lanes=8' | FileCheck %s --check-prefix=CPU
// RUN: resize-opt %s --convert-resize-to-linalg=samplers | FileCheck %s --check-prefix=LINALG
// RUN: resize-opt %s --convert-resize-to-tosa=samplers 2>%t | FileCheck %s --check-prefix=TOSA
// RUN: FileCheck %s --check-prefix=WHY < %t

// BARE: onnx.AffineGrid
// BARE: onnx.GridSample
// CPU-LABEL: func.func @turn
// CPU-NOT: {{linalg.generic|onnx.AffineGrid}}
// CPU: flow.dispatch
// CPU-NOT: flow.dispatch
// LINALG-LABEL: func.func @turn
// LINALG-COUNT-2: linalg.generic
// TOSA-COUNT-4: tosa.gather
func.func @turn(%x: !torch.vtensor<[1,3,8,20],f32>, %theta: !torch.vtensor<[1,2,3],f32>) -> !torch.vtensor<[1,3,8,20],f32>
    attributes {torch.onnx_meta.opset_version = 20 : si64} {
  %size = torch.vtensor.literal(dense<[1, 3, 8, 20]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %grid = torch.operator "onnx.AffineGrid"(%theta, %size)
      : (!torch.vtensor<[1,2,3],f32>, !torch.vtensor<[4],si64>) -> !torch.vtensor<[1,8,20,2],f32>
  %y = torch.operator "onnx.GridSample"(%x, %grid)
      : (!torch.vtensor<[1,3,8,20],f32>, !torch.vtensor<[1,8,20,2],f32>) -> !torch.vtensor<[1,3,8,20],f32>
  return %y : !torch.vtensor<[1,3,8,20],f32>
}

// CPU-LABEL: func.func @boxes
// CPU: cf.assert {{.*}} the batch index of a box
// CPU: flow.dispatch
// LINALG-LABEL: func.func @boxes
// LINALG: cf.assert {{.*}} the batch index of a box
// TOSA: onnx.RoiAlign
// WHY: warning: {{.*}}TOSA has no form for RoiAlign
func.func @boxes(%x: !torch.vtensor<[1,8,8,20],f32>, %boxes: !torch.vtensor<[?,4],f32>, %images: !torch.vtensor<[?],si64>) -> !torch.vtensor<[?,8,1,1],f32>
    attributes {torch.onnx_meta.opset_version = 20 : si64} {
  %y = torch.operator "onnx.RoiAlign"(%x, %boxes, %images)
      : (!torch.vtensor<[1,8,8,20],f32>, !torch.vtensor<[?,4],f32>, !torch.vtensor<[?],si64>) -> !torch.vtensor<[?,8,1,1],f32>
  return %y : !torch.vtensor<[?,8,1,1],f32>
}
