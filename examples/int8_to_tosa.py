"""A quantised ONNX resize as integer-only TOSA, printed in the form that Arm's tools read."""

from onnx import parser

import mlir_resize

model = parser.parse_model("""
<ir_version: 10, opset_import: ["" : 19]>
main (int8[1, 8, 16, 16] x) => (int8[1, 8, 32, 32] y)
<float before = {0.05}, float after = {0.04}, int8 zero = {-3}, float[4] twice = {1, 1, 2, 2}>
{
    real = DequantizeLinear (x, before, zero)
    larger = Resize <mode = "linear"> (real, , twice)
    y = QuantizeLinear (larger, after, zero)
}
""")
module = mlir_resize.import_onnx(model)
(outcome,) = mlir_resize.lower(module, "tosa")
print(f"// {outcome.form}")
print(module.operation.get_asm(print_generic_op_form=True))
