"""Between NumPy's arrays and other libraries' tensors, bf16 included. Nothing here copies."""

import sys
from typing import Any

import numpy as np

from mlir_resize.outcome import ResizeError
from resize_core.tables import Array


def _is_pytorchs(x: object) -> bool:
    return "torch" in sys.modules and isinstance(x, getattr(sys.modules["torch"], "Tensor", ()))


def kind_of(x: Any) -> object:
    """All that a call checks of an input, if that input can be passed on as it is."""
    if isinstance(x, np.ndarray):
        return x.shape, x.dtype
    if type(x) is int:
        return int
    return (x.shape, x.dtype, x.is_cpu, x.layout) if _is_pytorchs(x) else None


def address_of(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def as_array(x: Any) -> Array:
    if type(x) is np.ndarray:
        return x
    try:
        if _is_pytorchs(x):
            return _from_pytorch(x.detach().resolve_neg())
        is_foreign = hasattr(x, "__dlpack__") and not isinstance(x, np.ndarray)
        return np.from_dlpack(x) if is_foreign else np.asarray(x)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ResizeError(f"cannot take a {type(x).__name__} as an array: {error}") from None


def _from_pytorch(tensor: Any) -> Array:
    torch = sys.modules["torch"]
    if tensor.dtype is not torch.bfloat16:
        return np.asarray(tensor.numpy())
    import ml_dtypes

    return np.asarray(tensor.view(torch.int16).numpy()).view(ml_dtypes.bfloat16)


def to_torch(array: Array) -> Any:
    """Shares the memory. PyTorch has to be loaded already."""
    torch = sys.modules["torch"]
    if array.dtype.kind == "V":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
