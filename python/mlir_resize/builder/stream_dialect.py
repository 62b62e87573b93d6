"""Declares the few ops of IREE's `stream` dialect that kernels are wrapped in.

They could stay unregistered, like `flow.dispatch`. But MLIR takes an unknown op with one region for
a possible symbol table, and `symbol-dce`, which torch-mlir's pipelines run, then gives up.
"""

from torch_mlir import ir
from torch_mlir._mlir_libs._mlirDialectsIRDL import load_dialects

_DEFINITION = """
irdl.dialect @stream {
  irdl.type @binding
  irdl.operation @executable { %body = irdl.region  irdl.regions(body: %body) }
  irdl.operation @executable_export { %count = irdl.region  irdl.regions(count: %count) }
  irdl.operation @executable_end
  irdl.operation @return { %any = irdl.any  irdl.operands(count: %any, y: %any, z: %any) }
  irdl.operation @dispatch_workgroup_id { %any = irdl.any  irdl.results(id: %any) }
  irdl.operation @binding_subspan {
    %binding = irdl.any  %index = irdl.any  %memory = irdl.any
    irdl.operands(binding: %binding, offset_and_lengths: variadic %index)
    irdl.results(memory: %memory)
  }
}
"""


def declare(context: ir.Context) -> None:
    context.allow_unregistered_dialects = True
    if context.is_dialect_loaded("stream"):
        return
    with context:
        definition = ir.Module.parse(_DEFINITION)
        # IRDL loads a name with dots in it, but does not parse one.
        for op in definition.body.operations[0].regions[0].blocks[0]:
            name = op.attributes["sym_name"].value
            op.attributes["sym_name"] = ir.StringAttr.get(name.replace("_", "."))
        load_dialects(definition)
        for name in ("executable", "executable.export"):
            ir.IsIsolatedFromAboveTrait.attach(f"stream.{name}")
        for name in ("executable.end", "return"):
            ir.IsTerminatorTrait.attach(f"stream.{name}")
