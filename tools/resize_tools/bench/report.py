"""Results as Markdown, and as a chart."""

import io
from collections.abc import Iterable, Mapping, Sequence
from statistics import geometric_mean, median

from resize_tools.bench.kernels import OURS, PEERS, Row
from resize_tools.files import write_atomically

_TIMED = (*OURS, *PEERS, "floor")
SPREAD = ("Over fastest peer: mean", "Median", "Worst")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def kernel_report(rows: Sequence[Row]) -> str:
    header = ["Workload", *_TIMED, "Over fastest peer", "Of floor", "Compile (s)"]
    names = dict.fromkeys(row.workload.group for row in rows)
    groups = {name: [row for row in rows if row.workload.group == name] for name in names}
    summary = [_summary(*each) for each in (groups | {"all": list(rows)}).items()]
    summary_header = ["Group", *SPREAD, "Of floor", "linalg over stock"]
    return "\n\n".join([table(header, map(_cells, rows)), table(summary_header, summary)])


def times(names: Sequence[str], seconds: Mapping[str, float], why: Mapping[str, str]) -> list[str]:
    return [f"{seconds[n] * 1e3:.2f}" if n in seconds else f"– {why[n]}" for n in names]


def spread(speedups: Mapping[str, float]) -> list[str]:
    """The cells under `SPREAD`."""
    ratios, worst = list(speedups.values()), min(speedups, key=speedups.__getitem__)
    middles = (f"{average(ratios):.2f}×" for average in (geometric_mean, median))
    return [*middles, f"{speedups[worst]:.2f}× ({worst})"]


def _cells(row: Row) -> list[str]:
    ratios = f"{row.speedup:.1f}×", f"{row.over_floor:.2f}×", f"{row.compile_seconds:.1f}"
    return [row.workload.id, *times(_TIMED, row.seconds, row.untimed), *ratios]


def _summary(name: str, rows: Sequence[Row]) -> list[str]:
    over_stock = [
        row.seconds["stock IREE"] / row.seconds["linalg"]
        for row in rows
        if {"stock IREE", "linalg"} <= row.seconds.keys()
    ]
    return [
        name,
        *spread({row.workload.id: row.speedup for row in rows}),
        f"{geometric_mean(row.over_floor for row in rows):.2f}×",
        f"{geometric_mean(over_stock):.2f}×" if over_stock else "– stock fails",
    ]


def draw_chart(rows: Sequence[Row], title: str, path: str) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.3 + 0.28 * len(rows)), layout="constrained")
    axes = figure.subplots()
    names = [row.workload.id for row in rows]
    axes.barh(names, [row.speedup - 1 for row in rows], left=1, color="#2b6cb0", label="iree-cpu")
    floors = [row.speedup * row.over_floor for row in rows]
    axes.plot(
        floors, names, "|", color="#dd6b20", markersize=13, markeredgewidth=2, label="memory floor"
    )
    for row, floor in zip(rows, floors, strict=True):
        axes.text(
            max(row.speedup, floor) * 1.05, row.workload.id, f"{row.speedup:.1f}×", va="center"
        )
    axes.set(xscale="log", title=title, xlabel="speed over the fastest peer")
    ticks = [1, 2, 5, 10, 20, 50]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.invert_yaxis()
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    stream = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(stream, format=path.rpartition(".")[2])
    write_atomically(path, stream.getvalue())
