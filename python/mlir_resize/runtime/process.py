"""What becomes of loaded models when the process forks or exits."""

import atexit
import os
import threading
import weakref

from mlir_resize.runtime.lifetimes import keep_for_ever
from mlir_resize.runtime.threads import drivers

is_forked = False
"""Whether this process was forked from one that had a device, whose threads it lacks."""
opening = threading.RLock()
"""Held while a model is loaded."""
# A WeakSet would run Python code as an entry dies, which `lifetimes` rules out.
_open: list[weakref.ref["Resource"]] = []


class Resource:
    """Something that relies on IREE's threads. Create it only while `opening` is held."""

    def __init__(self) -> None:
        self.is_usable = True
        """It is not usable in a child that was forked after it was opened."""
        self.turn = threading.RLock()
        """Held while IREE works on it without the GIL."""
        _open[:] = [*(each for each in _open if each()), weakref.ref(self)]


def _resources() -> list[Resource]:
    return [resource for each in _open if (resource := each())]


def _after_fork() -> None:
    global is_forked, opening
    opening = threading.RLock()
    if drivers:
        # Freeing any of these would wait for threads that only the parent has.
        keep_for_ever(*drivers.values(), *_resources())
        for each in _resources():
            each.is_usable = False
        drivers.clear()
        _open.clear()
        is_forked = True


def _before_exit() -> None:
    """Python ends a daemon thread as it comes back from a call, and IREE's bindings abort on that.

    So the calls that are running end first, and other threads then start no more.
    """
    opening.acquire()
    for each in _resources():
        each.turn.acquire()
    if is_forked or (drivers and threading.active_count() > 1):
        from iree.runtime._binding import disable_leak_checker

        # What a daemon thread or the parent process holds is never freed, and that is no leak.
        disable_leak_checker()


os.register_at_fork(after_in_child=_after_fork)
atexit.register(_before_exit)
