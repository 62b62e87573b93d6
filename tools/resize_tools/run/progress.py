"""Shows, on a terminal, which stage a run is in and for how long."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_CLEAR_LINE = "\r\033[K"


@contextmanager
def stage(name: str) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    start, done = time.monotonic(), threading.Event()

    def draw(text: str) -> None:
        print(_CLEAR_LINE + text, end="", file=sys.stderr, flush=True)

    def tick() -> None:
        while not done.wait(0.5):
            draw(f"{name}... {time.monotonic() - start:.0f} s")

    draw(f"{name}...")
    ticker = threading.Thread(target=tick)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()
        draw("")
