// RUN: resize-opt %s --split-input-file --verify-diagnostics \
// RUN:   --resize-to-tosa-pipeline='npu=ethos-u55 channels-last' | FileCheck %s

// The quantisers and both activations are one table, and no float is left.

// CHECK: function_type = (tensor<1x4x6x2xi8>) -> tensor<1x4x6x2xi8>
// CHECK-NOT: f32
// CHECK: "tosa.table"
// CHECK-NEXT: "func.return"
// CHECK: resize.scales = array<f32: 2.500000e-01, 2.500000e-01>, resize.zero_points = array<i32: 3, 3>

!real = !torch.vtensor<[1,2,4,6],f32>
!whole = !torch.vtensor<[1,2,4,6],si8>
!scale = !torch.vtensor<[],f32>
!zero = !torch.vtensor<[],si8>
func.func @main(%x: !real) -> !real attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %scale = torch.vtensor.literal(dense<0.25> : tensor<f32>) : !scale
  %zero = torch.vtensor.literal(dense<3> : tensor<si8>) : !zero
  %0 = torch.operator "onnx.QuantizeLinear"(%x, %scale, %zero) : (!real, !scale, !zero) -> !whole
  %1 = torch.operator "onnx.DequantizeLinear"(%0, %scale, %zero) : (!whole, !scale, !zero) -> !real
  %2 = torch.operator "onnx.Sigmoid"(%1) : (!real) -> !real
  %3 = torch.operator "onnx.Mul"(%1, %2) : (!real, !real) -> !real
  %4 = torch.operator "onnx.QuantizeLinear"(%3, %scale, %zero) : (!real, !scale, !zero) -> !whole
  %5 = torch.operator "onnx.DequantizeLinear"(%4, %scale, %zero) : (!whole, !scale, !zero) -> !real
  return %5 : !real
}

// -----

// expected-error @below {{the model is not quantised, and an NPU has no floats}}
func.func @main(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32> {
  %y = torch.aten.relu %x : !torch.vtensor<[4],f32> -> !torch.vtensor<[4],f32>
  return %y : !torch.vtensor<[4],f32>
}
