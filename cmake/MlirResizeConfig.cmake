# mlir_resize_add_model(<name> MODEL <file> [IR <file>] [VMFB <file>]
#                       [TARGET iree-cpu|linalg|tosa] [STRATEGY <name>] [CPU <name>]
#                       [TRIPLE <triple>] [DIMS <name>=<length>...] [DEPENDS <file>...]
#                       [DEVICE cuda|hip|vulkan] [CHIP <name>] [FLAGS <flag of iree-compile>...]
#                       [NPU ethos-u55|ethos-u85] [CHANNELS_LAST])
#
# Adds the target <name>, built by default, which turns a .onnx, .pt2 or .mlir model into lowered
# IR, a compiled module or both.

find_program(MLIR_RESIZE_RUN resize-run DOC "resize-run, from the mlir-resize Python package")
if(NOT MLIR_RESIZE_RUN)
  set(MlirResize_FOUND FALSE)
  set(MlirResize_NOT_FOUND_MESSAGE
      "resize-run was not found. Put it on PATH, or set MLIR_RESIZE_RUN to its path.")
  return()
endif()

function(mlir_resize_add_model name)
  cmake_parse_arguments(
    PARSE_ARGV 1 arg "CHANNELS_LAST" "MODEL;IR;VMFB;TARGET;STRATEGY;CPU;TRIPLE;DEVICE;CHIP;NPU"
    "DIMS;DEPENDS;FLAGS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "mlir_resize_add_model: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_MODEL OR NOT (arg_IR OR arg_VMFB))
    message(FATAL_ERROR "mlir_resize_add_model: ${name} needs MODEL, and IR or VMFB")
  endif()
  cmake_path(ABSOLUTE_PATH arg_MODEL)

  set(flags --compile-only)
  set(outputs "")
  foreach(kind IR VMFB)
    if(arg_${kind})
      cmake_path(ABSOLUTE_PATH arg_${kind} BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
      cmake_path(GET arg_${kind} PARENT_PATH folder)
      file(MAKE_DIRECTORY "${folder}")
      string(TOLOWER ${kind} flag)
      list(APPEND flags "--save-${flag}=${arg_${kind}}")
      list(APPEND outputs "${arg_${kind}}")
    endif()
  endforeach()
  foreach(option TARGET STRATEGY CPU TRIPLE DEVICE CHIP NPU)
    if(arg_${option})
      string(TOLOWER ${option} flag)
      list(APPEND flags "--${flag}=${arg_${option}}")
    endif()
  endforeach()
  if(arg_CHANNELS_LAST)
    list(APPEND flags --channels-last)
  endif()
  list(TRANSFORM arg_FLAGS PREPEND --iree-flag=)
  list(APPEND flags ${arg_FLAGS})
  if(arg_DIMS)
    list(TRANSFORM arg_DIMS PREPEND --dim=)
    list(APPEND flags --static ${arg_DIMS})
  endif()

  add_custom_command(
    OUTPUT ${outputs}
    COMMAND "${MLIR_RESIZE_RUN}" "${arg_MODEL}" ${flags}
    DEPENDS "${arg_MODEL}" "${MLIR_RESIZE_RUN}" ${arg_DEPENDS}
    COMMENT "Lowering the resizes of ${arg_MODEL}"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${outputs})
endfunction()
