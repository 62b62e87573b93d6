cmake_minimum_required(VERSION 3.25)
project(Downstream LANGUAGES NONE)

find_package(MlirResize 0.1 REQUIRED)

mlir_resize_add_model(for_cpu MODEL ../../examples/decoder.onnx VMFB decoder.vmfb
  FLAGS "--iree-hal-dump-executable-sources-to=${CMAKE_CURRENT_BINARY_DIR}/sources")
mlir_resize_add_model(for_npu MODEL ../../examples/decoder.onnx TARGET tosa IR npu/decoder.mlir)
mlir_resize_add_model(for_u55 MODEL enlarge.mlir NPU ethos-u55 CHANNELS_LAST IR npu/enlarge.mlir)
