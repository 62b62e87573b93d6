"""Times each legal form of a workload beside the chosen one. That shows where a cost is off."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from mlir_resize import LoweringError
from mlir_resize.targets.cpu.resize.choose import EXACT_FORMS
from resize_tools import reporting
from resize_tools.bench.measuring import Settings, bound, build, timed
from resize_tools.bench.peers import frameworks
from resize_tools.bench.peers.runtimes import Contender
from resize_tools.bench.report import table
from resize_tools.bench.suites import kernels
from resize_tools.bench.workloads.resizes import Workload


def report(workloads: Iterable[Workload], settings: Settings) -> str:
    header = ["Workload", "Chosen", "Time", "Of the best", "Each legal form"]
    return table(header, (_row(work, settings) for work in workloads))


def _row(work: Workload, settings: Settings) -> list[str]:
    x, models = work.make_input(), {}
    for form in ("auto", *EXACT_FORMS):
        with suppress(LoweringError):
            models[form] = build(frameworks.mlir_module(work, x), "iree-cpu", settings, form=form)[
                0
            ]
    # Two copies of one kernel would only show how much a buffer's place in memory matters.
    auto = models.pop("auto")
    chosen = next((form for form, model in models.items() if model.vmfb == auto.vmfb), "auto")
    models[chosen] = auto
    makers: dict[str, Callable[[], Contender]] = {
        form: partial(bound, model, x) for form, model in models.items()
    }
    seconds, _ = timed(work.id, makers, list(makers), kernels.judge(work, x), settings)
    ratio = seconds[chosen] / min(seconds.values())
    reporting.say(f"{work.id}: {ratio:.2f}× the best")
    return [
        work.id,
        auto.outcomes[0].form or "",
        f"{seconds[chosen] * 1e3:.2f}",
        f"{ratio:.2f}×",
        ", ".join(
            f"{form} {seconds[form] * 1e3:.2f}" for form in sorted(seconds, key=seconds.__getitem__)
        ),
    ]
