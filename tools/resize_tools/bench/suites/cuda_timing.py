"""Checks and times the modules beside it against PyTorch's CUDA kernels.

It needs only IREE's runtime and PyTorch, so that the GPU's machine needs no compiler. The timing
loop is copied into its folder.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import iree.runtime as rt
import numpy as np
import torch
from torch.nn.functional import interpolate

from resize_tools.timing import median_seconds

_ROUNDS = 7
_ELEMENTS = {"float32": "FLOAT_32", "bfloat16": "BFLOAT_16", "uint8": "INT_8"}


def pytorch(work: dict[str, Any], x: Any) -> Any:
    if work["backward"]:
        op = getattr(torch.ops.aten, f"upsample_{work['mode']}{len(work['size'])}d_backward")
        return op(x, work["size"], work["shape"], work["align_corners"])
    axis = -1 if work["channels_last"] else 1
    options = {"align_corners": work["align_corners"] or None, "antialias": work["antialias"]}
    return interpolate(x.movedim(axis, 1), work["size"], mode=work["mode"], **options).movedim(
        1, axis
    )


def awaited(call: Callable[[], object]) -> None:
    call()
    torch.cuda.synchronize()


def measure(work: dict[str, Any], vmfb: bytes, device: Any) -> list[str]:
    x = torch.rand(work["out_shape" if work["backward"] else "shape"])
    x = (x * 255 if work["dtype"] == "uint8" else x).to(getattr(torch, work["dtype"]))
    instance, arguments = rt.VmInstance(), rt.VmVariantList(1)
    module = rt.VmModule.copy_buffer(instance, vmfb)
    context = rt.VmContext(instance, [rt.create_hal_module(instance, device), module])
    bits = x.view(torch.uint8).numpy().view(f"u{x.element_size()}")
    element = getattr(rt.HalElementType, _ELEMENTS[work["dtype"]])
    placement = rt.MemoryType.DEVICE_LOCAL, rt.BufferUsage.DEFAULT, device
    arguments.push_ref(device.allocator.allocate_buffer_copy(*placement, bits, element))
    function = module.lookup_function("main")

    def ours() -> Any:
        results = rt.VmVariantList(1)
        context.invoke(function, arguments, results)
        return results.get_as_object(0, rt.HalBufferView)

    got = torch.from_numpy(np.array(rt.DeviceArray(device, ours()).to_host()).view(np.uint8))
    error = (got.view(x.dtype).double() - pytorch(work, x).double()).abs().max().item()
    half = (x.nbytes + got.nbytes) // 2
    source, target = (torch.empty(half, dtype=torch.uint8, device="cuda") for _ in range(2))
    on_gpu, compiled = x.cuda(), torch.compile(partial(pytorch, work), dynamic=False)
    peers = {"eager": partial(pytorch, work, on_gpu), "compiled": partial(compiled, on_gpu)}
    theirs = ({} if work["dtype"] == "uint8" else peers) | {"copy": partial(target.copy_, source)}
    calls = {name: partial(awaited, call) for name, call in theirs.items()}
    seconds = median_seconds({"ours": ours, **calls}, _ROUNDS)
    times = {name: f"{each * 1e3:.3f}" for name, each in seconds.items()}
    cells = (times.get(name, "– no such type") for name in ("ours", *peers, "copy"))
    return [work["id"], f"{error:.1g}", *cells]


def main() -> None:
    folder = Path(__file__).parent
    device = rt.get_driver("cuda").create_default_device()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Workload | Largest error | Ours (ms) | PyTorch | torch.compile | A copy |")
    print("| --- |" + " ---: |" * 5)
    for number, work in enumerate(json.loads((folder / "workloads.json").read_text())):
        cells = measure(work, (folder / f"{number}.vmfb").read_bytes(), device)
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
