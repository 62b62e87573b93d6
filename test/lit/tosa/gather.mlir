// RUN: resize-opt %s --convert-resize-to-tosa=strategy=gather | FileCheck %s

// CHECK-LABEL: sym_name = "indices_are_tiled_at_run_time"
// CHECK: %[[ROW:.*]] = "tosa.const"() <{values = dense<{{.*}}> : tensor<1x8xi32>
// CHECK: %[[ALL:.*]] = "tosa.tile"(%[[ROW]],
// CHECK: "tosa.gather"(%{{.*}}, %[[ALL]])
func.func @indices_are_tiled_at_run_time(%x: !torch.vtensor<[64,4],f32>) -> !torch.vtensor<[64,8],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[64, 8]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[64,4],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[64,8],f32>
  return %y : !torch.vtensor<[64,8],f32>
}

// CHECK-LABEL: sym_name = "unsigned"
// CHECK: "tosa.bitwise_and"
// CHECK-COUNT-2: "tosa.gather"
// CHECK: "tosa.floor"
// CHECK: "tosa.clamp"
func.func @unsigned(%x: !torch.vtensor<[4],ui8>) -> !torch.vtensor<[7],ui8>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[7]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[4],ui8>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[7],ui8>
  return %y : !torch.vtensor<[7],ui8>
}

// CHECK-LABEL: sym_name = "wide_filter"
// CHECK: "tosa.gather"
// CHECK-NOT: "tosa.gather"
// CHECK: "tosa.reduce_sum"
func.func @wide_filter(%x: !torch.vtensor<[100],f32>) -> !torch.vtensor<[5],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[5]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.antialias = 1 : si64, torch.onnx.mode = "linear"}
      : (!torch.vtensor<[100],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[5],f32>
  return %y : !torch.vtensor<[5],f32>
}
