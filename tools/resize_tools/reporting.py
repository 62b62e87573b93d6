"""What the tools print about resizes and failures. All of it goes to stderr."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from mlir_resize import Outcome, ResizeError, ResizeWarning
from mlir_resize.outcome import UNKNOWN_LOCATION, Diagnostic
from resize_tools.files import in_file


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def show_diagnostic(diagnostic: Diagnostic, path: str) -> None:
    say(str(replace(diagnostic, location=in_file(diagnostic.location, path))))


def explain(outcome: Outcome, path: str) -> None:
    say(f"{in_file(outcome.location, path)}: {outcome.op}")
    lines = [
        ("read", outcome.description),
        ("chose", outcome.form),
        ("fused", ", ".join(outcome.fused)),
        *(("declined", reason) for reason in outcome.declined),
        ("ends", outcome.end),
        ("refused" if outcome.refused else "left", outcome.reason),
    ]
    for label, text in lines:
        if text:
            say(f"  {label + ':':10}{text}")


@contextmanager
def warnings_as_diagnostics() -> Iterator[list[Diagnostic]]:
    """The list is filled at the end."""
    found: list[Diagnostic] = []
    with warnings.catch_warnings(record=True, action="always", category=ResizeWarning) as caught:
        yield found
    texts = [str(each.message) for each in caught if each.category is ResizeWarning]
    found += [Diagnostic(UNKNOWN_LOCATION, text, "warning") for text in dict.fromkeys(texts)]


def exit_status(tool: str, work: Callable[[], bool]) -> int:
    """Runs a tool, which says whether it succeeded, and turns each expected failure into a line."""
    try:
        try:
            return 0 if work() else 1
        finally:
            sys.stdout.flush()
    except ResizeError as error:
        say(f"{tool}: error: {error}")
    except MemoryError:
        say(f"{tool}: error: out of memory")
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            say(f"{tool}: error: cannot write {error.filename or 'the output'}: {error.strerror}")
        # Python would otherwise complain again as it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1
