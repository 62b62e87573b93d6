"""The order in which IREE's objects are freed, which its bindings leave to us.

1. A buffer goes before its device. Freeing it later writes into the device's freed cache.
2. A device goes before the modules that ran on it. A worker reports its work as done, and only
   then lets go of the module's constants. Were it the last to hold the module, it would need the
   GIL to free the module's bytes: a deadlock while the device's destructor waits for that worker,
   and an abort while Python exits.
3. For the same reason no worker holds an input that Python owns, as one from DLPack is. An input
   is lent by its address, and the session keeps it for as long as a worker may read it.

No finaliser takes part in this, since Python would swallow a Ctrl-C that falls into one.
"""

import ctypes

import numpy as np

from resize_core.tables import Array


def in_order(*objects: object) -> Array:
    """Holds the objects, and lets go of them from the first to the last.

    The cycle collector empties a list or an instance in any order, but does not see into an array.
    """
    return np.fromiter(objects, object, len(objects))


def keep_for_ever(*objects: object) -> None:
    """Python then never frees them, not even as it exits."""
    for each in objects:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(each))
