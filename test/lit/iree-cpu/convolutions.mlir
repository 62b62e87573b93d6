// RUN: resize-opt %s --convert-resize-to-iree-cpu | FileCheck %s --check-prefix=BARE
// RUN: resize-opt %s --convert-resize-to-iree-cpu='convolutions fuse lanes=8' --explain 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=WHY < %t
// RUN: resize-opt %s --convert-resize-to-linalg=convolutions | FileCheck %s --check-prefix=SPLIT

// BARE-NOT: flow.dispatch
// BARE: onnx.ConvTranspose
// CHECK-LABEL: func.func @doubling
// CHECK: flow.dispatch
// CHECK-NOT: onnx.Relu
// WHY: transposed 4×4 stride 2×2, 1×8×6×20 → 1×4×12×40
// WHY: kernel (direct, 4 phases
// SPLIT-LABEL: func.func @doubling
// SPLIT-NOT: onnx.ConvTranspose
// SPLIT: torch.aten.conv
func.func @doubling(%x: !torch.vtensor<[1,8,6,20],f32>, %w: !torch.vtensor<[8,4,4,4],f32>) -> !torch.vtensor<[1,4,12,40],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %c = torch.operator "onnx.ConvTranspose"(%x, %w) {torch.onnx.strides = [2 : si64, 2 : si64], torch.onnx.pads = [1 : si64, 1 : si64, 1 : si64, 1 : si64]}
      : (!torch.vtensor<[1,8,6,20],f32>, !torch.vtensor<[8,4,4,4],f32>) -> !torch.vtensor<[1,4,12,40],f32>
  %y = torch.operator "onnx.Relu"(%c) : (!torch.vtensor<[1,4,12,40],f32>) -> !torch.vtensor<[1,4,12,40],f32>
  return %y : !torch.vtensor<[1,4,12,40],f32>
}

// CHECK-LABEL: func.func @long_stride
// CHECK: onnx.Conv
// WHY: its stride is over the kernel's limit of 32
func.func @long_stride(%x: !torch.vtensor<[1,2,400],f32>, %w: !torch.vtensor<[2,2,40],f32>) -> !torch.vtensor<[1,2,10],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %y = torch.operator "onnx.Conv"(%x, %w) {torch.onnx.strides = [40 : si64]}
      : (!torch.vtensor<[1,2,400],f32>, !torch.vtensor<[2,2,40],f32>) -> !torch.vtensor<[1,2,10],f32>
  return %y : !torch.vtensor<[1,2,10],f32>
}
