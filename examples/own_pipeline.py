"""The pass between passes of your own choosing, in a context and a PassManager of your own."""

from torch_mlir import ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.passmanager import PassManager

import mlir_resize

SOURCE = """
func.func @main(%x: !torch.vtensor<[1,3,5,5],f32>) -> !torch.vtensor<[1,3,8,8],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %eight = torch.constant.int 8
  %size = torch.prim.ListConstruct %eight, %eight : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.operator "torch.aten.upsample_bicubic2d.vec"(%x, %size, %false, %none)
      : (!torch.vtensor<[1,3,5,5],f32>, !torch.list<int>, !torch.bool, !torch.none)
      -> !torch.vtensor<[1,3,8,8],f32>
  %z = torch.aten.relu %y : !torch.vtensor<[1,3,8,8],f32> -> !torch.vtensor<[1,3,8,8],f32>
  return %z : !torch.vtensor<[1,3,8,8],f32>
}
"""

with ir.Context() as context:
    torch_dialect.register_dialect(context)
    module = ir.Module.parse(SOURCE)

    passes = PassManager("builtin.module")
    passes.add("canonicalize")
    mlir_resize.ConvertResizeToLinalg(strict=True).add_to(
        passes, report=lambda outcome: print(f"// {outcome.op}: {outcome.form}")
    )
    passes.add("torchdynamo-export-to-torch-backend-pipeline")
    passes.add("torch-backend-to-linalg-on-tensors-backend-pipeline")
    passes.run(module.operation)
    print(module)
