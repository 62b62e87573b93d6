cmake_minimum_required(VERSION 3.25)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(MlirResize VERSION ${version} LANGUAGES NONE)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(
  MlirResizeConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(
  FILES cmake/MlirResizeConfig.cmake "${PROJECT_BINARY_DIR}/MlirResizeConfigVersion.cmake"
  DESTINATION share/cmake/MlirResize)

# Each target sets up the Python environment that it needs.
function(add_check name task)
  add_custom_target(${name} COMMAND "${PROJECT_SOURCE_DIR}/dev" ${task} USES_TERMINAL VERBATIM)
endfunction()

add_check(check-mlir-resize test)
add_check(check-mlir-resize-slow slow)
add_check(check-mlir-resize-published published)
add_check(check-mlir-resize-arm arm)
add_check(check-mlir-resize-aarch64 aarch64)
add_check(check-mlir-resize-vulkan vulkan)
add_check(check-mlir-resize-hub hub)
