// RUN: resize-opt %s --convert-resize-to-iree-cpu=cpu=x86-64-v3 | FileCheck %s --check-prefix=AVX2
// RUN: resize-opt %s --resize-to-iree-cpu-pipeline='cpu=cortex-a76 triple=aarch64-linux-gnu' | FileCheck %s --check-prefix=NEON
// RUN: not resize-opt %s --convert-resize-to-iree-cpu=cpu=abacus 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// AVX2: vector.store {{.*}} vector<8xf32>
// NEON-NOT: vector<8xf32>
// NEON: vector.store {{.*}} vector<4xf32>
// UNKNOWN: Unknown CPU
func.func @main(%x: !torch.vtensor<[16],f32>) -> !torch.vtensor<[32],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[32]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[16],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[32],f32>
  return %y : !torch.vtensor<[32],f32>
}
