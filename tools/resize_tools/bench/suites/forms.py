"""Times each legal form of a workload beside the chosen one. That shows where a cost is off."""

from contextlib import suppress
from functools import partial

from mlir_resize import LoweringError
from mlir_resize.targets.cpu.resize.choose import EXACT_FORMS
from resize_tools import reporting
from resize_tools.bench.measuring import Settings, bound, build, timed
from resize_tools.bench.peers import frameworks
from resize_tools.bench.peers.runtimes import Makers
from resize_tools.bench.report import table
from resize_tools.bench.suites import kernels
from resize_tools.bench.workloads.resizes import Workload


def report(settings: Settings) -> None:
    header = ["Workload", "Chosen", "Time", "Of the best", "Each legal form"]
    print(table(header, (_row(work, settings) for work in settings.resizes())))


def _row(work: Workload, settings: Settings) -> list[str]:
    x, models = work.make_input(), {}
    for form in ("auto", *EXACT_FORMS):
        with suppress(LoweringError):
            module = frameworks.mlir_module(work, x)
            models[form], _ = build(module, "iree-cpu", settings, form=form)
    # Two copies of one kernel would only show how much a buffer's place in memory matters.
    auto = models.pop("auto")
    chosen = next((form for form, model in models.items() if model.vmfb == auto.vmfb), "auto")
    models[chosen] = auto
    makers: Makers = {form: partial(bound, model, x) for form, model in models.items()}
    timing = timed(work.id, makers, list(makers), kernels.judge(work, x), settings)
    ratio = 1 / timing.gain([chosen], list(makers))
    reporting.say(f"{work.id}: {ratio:.2f}× the best")
    ranked = sorted(timing.seconds, key=timing.seconds.__getitem__)
    every = ", ".join(map("{} {}".format, ranked, timing.cells(ranked)))
    return [work.id, auto.outcomes[0].form or "", *timing.cells([chosen]), f"{ratio:.2f}×", every]
