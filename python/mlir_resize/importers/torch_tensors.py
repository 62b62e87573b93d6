"""Between PyTorch's tensors and NumPy's arrays, bf16 included."""

from typing import Any

import ml_dtypes
import numpy as np

from mlir_resize.importers.foreign import require
from resize_core.tables import Array


def to_torch(array: Array) -> Any:
    torch = require("torch", "torch")
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_numpy(tensor: Any) -> Array:
    if str(tensor.dtype) == "torch.bfloat16":
        return np.asarray(tensor.detach().float().numpy(), ml_dtypes.bfloat16)
    return np.asarray(tensor.detach().numpy())
