// RUN: resize-opt %s --convert-resize-to-iree-cpu=lanes=8 | FileCheck %s

// CHECK-LABEL: "stream.executable"
// CHECK: vector.load {{.*}} vector<8xf32>
// CHECK: vector.shuffle %{{.*}} [0, 0, 0, 1, 1, 2, 2, 3]
// CHECK: memref.prefetch {{.*}} write
// CHECK: vector.store
// CHECK: @shuffle(
// CHECK: "flow.dispatch"
func.func @shuffle(%x: !torch.vtensor<[1,4,40,16],f32>) -> !torch.vtensor<[1,4,20,32],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 4, 20, 32]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,4,40,16],f32>, !torch.none, !torch.none, !torch.vtensor<[4],si64>) -> !torch.vtensor<[1,4,20,32],f32>
  return %y : !torch.vtensor<[1,4,20,32],f32>
}

// Four rows of 256, and room to align them.
// CHECK-LABEL: "stream.executable"
// CHECK: memref.alloca() : memref<1040xf32>
// CHECK: vector.shuffle
// CHECK: @cached_rows(
// CHECK: "flow.dispatch"
func.func @cached_rows(%x: !torch.vtensor<[1,4,16,64],f32>) -> !torch.vtensor<[1,4,128,256],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 4, 128, 256]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "cubic"}
      : (!torch.vtensor<[1,4,16,64],f32>, !torch.none, !torch.none, !torch.vtensor<[4],si64>) -> !torch.vtensor<[1,4,128,256],f32>
  return %y : !torch.vtensor<[1,4,128,256],f32>
}

// CHECK-LABEL: "stream.executable"
// CHECK-NOT: vector.shuffle
// CHECK: vector.store {{.*}} vector<32xf32>
// CHECK: @channels_last(
// CHECK: "flow.dispatch"
func.func @channels_last(%x: !torch.vtensor<[1,4,4,64],f32>) -> !torch.vtensor<[1,8,8,64],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[1, 8, 8, 64]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1,4,4,64],f32>, !torch.none, !torch.none, !torch.vtensor<[4],si64>) -> !torch.vtensor<[1,8,8,64],f32>
  return %y : !torch.vtensor<[1,8,8,64],f32>
}

// CHECK-LABEL: "stream.executable"
// CHECK: vector.transfer_read {{.*}} vector<8xi32>
// CHECK: vector.from_elements
// CHECK: @lookup(
// CHECK: "flow.dispatch"
func.func @lookup(%x: !torch.vtensor<[1777],f32>) -> !torch.vtensor<[4099],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[4099]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[1777],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[4099],f32>
  return %y : !torch.vtensor<[4099],f32>
}

// CHECK-LABEL: "stream.executable"
// CHECK: math.floor %{{.*}} : vector<8xf32>
// CHECK: scf.if
// CHECK: @computed_lookup(
// CHECK: "flow.dispatch"
func.func @computed_lookup(%x: !torch.vtensor<[3,?],f32>) -> !torch.vtensor<[3,100],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[3, 100]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[3,?],f32>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[3,100],f32>
  return %y : !torch.vtensor<[3,100],f32>
}

// CHECK-LABEL: "stream.executable"
// CHECK: vector.shuffle %{{.*}} [0, 1, 1, 2, 2, 3, 3, 4]
// CHECK: @constant_shuffles_at_any_length(
// CHECK: "flow.dispatch"
func.func @constant_shuffles_at_any_length(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %scales = torch.vtensor.literal(dense<[2.0]> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  %y = torch.operator "onnx.Resize"(%x, %none, %scales) {torch.onnx.mode = "linear"}
      : (!torch.vtensor<[?],f32>, !torch.none, !torch.vtensor<[1],f32>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

// One dispatch makes the table, and the next reads it.
// CHECK-LABEL: "stream.executable"
// CHECK: arith.divf %{{.*}} : f32
// CHECK-LABEL: "stream.executable"
// CHECK-NOT: arith.divf
// CHECK: @columns(
// CHECK: %[[TABLE:.*]] = "flow.dispatch"
// CHECK: "flow.dispatch"({{.*}}%[[TABLE]]
func.func @columns(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[7],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[7]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.antialias = 1 : si64, torch.onnx.mode = "linear"}
      : (!torch.vtensor<[?],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[7],f32>
  return %y : !torch.vtensor<[7],f32>
}

// CHECK-LABEL: "stream.executable"
// CHECK: arith.constant {{.*}} : tensor<107x10x8xf32>
// CHECK: @dot(
// CHECK: "flow.dispatch"
func.func @dot(%x: !torch.vtensor<[4000],f32>) -> !torch.vtensor<[107],f32>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[107]> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.antialias = 1 : si64, torch.onnx.mode = "linear"}
      : (!torch.vtensor<[4000],f32>, !torch.none, !torch.none, !torch.vtensor<[1],si64>) -> !torch.vtensor<[107],f32>
  return %y : !torch.vtensor<[107],f32>
}

// CHECK-LABEL: "stream.executable"
// CHECK-NOT: f32
// CHECK: arith.extsi %{{.*}} : vector<16xi16> to vector<16xi32>
// CHECK-NOT: f32
// CHECK: @fixed_point(
// CHECK: "flow.dispatch"
func.func @fixed_point(%x: !torch.vtensor<[8,4000],ui8>) -> !torch.vtensor<[8,107],ui8>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[8, 107]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes) {torch.onnx.antialias = 1 : si64, torch.onnx.mode = "linear"}
      : (!torch.vtensor<[8,4000],ui8>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[8,107],ui8>
  return %y : !torch.vtensor<[8,107],ui8>
}

// CHECK-LABEL: "stream.executable"
// CHECK-NOT: f32
// CHECK: vector.store {{.*}} vector<32xi8>
// CHECK: @nearest_moves_bytes(
// CHECK: "flow.dispatch"
func.func @nearest_moves_bytes(%x: !torch.vtensor<[4,64],ui8>) -> !torch.vtensor<[4,128],ui8>
    attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %none = torch.constant.none
  %sizes = torch.vtensor.literal(dense<[4, 128]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Resize"(%x, %none, %none, %sizes)
      : (!torch.vtensor<[4,64],ui8>, !torch.none, !torch.none, !torch.vtensor<[2],si64>) -> !torch.vtensor<[4,128],ui8>
  return %y : !torch.vtensor<[4,128],ui8>
}
