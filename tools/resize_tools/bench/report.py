"""Results as Markdown, and as a chart."""

import io
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from resize_tools.bench.kernels import OURS, PEERS, Row
from resize_tools.files import write_atomically

_TIMED = (*OURS, *PEERS, "floor")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def kernel_report(rows: Sequence[Row]) -> str:
    header = ["Workload", *_TIMED, "Over fastest peer", "Of floor", "Compile (s)"]
    groups = {name: [r for r in rows if r.workload.group == name] for name in ("core", "wide")}
    summary = [
        _summary(name, group) for name, group in (groups | {"all": list(rows)}).items() if group
    ]
    summary_header = ["Group", "Over fastest peer", "Least", "Of floor", "Floor over fastest peer"]
    summary_header += ["linalg over stock", "Least"]
    return "\n\n".join([table(header, map(_cells, rows)), table(summary_header, summary)])


def _cells(row: Row) -> list[str]:
    times = [
        f"{row.seconds[name] * 1e3:.2f}"
        if name in row.seconds
        else "wrong"
        if name in row.wrong
        else "–"
        for name in _TIMED
    ]
    ratios = f"{row.speedup:.1f}×", f"{row.over_floor:.2f}×", f"{row.compile_seconds:.1f}"
    return [row.workload.id, *times, *ratios]


def _summary(name: str, rows: Sequence[Row]) -> list[str]:
    speedups, floors = [row.speedup for row in rows], [row.over_floor for row in rows]
    over_stock = [
        row.seconds["stock IREE"] / row.seconds["linalg"]
        for row in rows
        if {"stock IREE", "linalg"} <= row.seconds.keys()
    ]
    mean, floor = geometric_mean(speedups), geometric_mean(floors)
    ratios = [mean, min(speedups), floor, mean * floor]
    ratios += [geometric_mean(over_stock), min(over_stock)] if over_stock else []
    return [name, *(f"{ratio:.2f}×" for ratio in ratios), *["–"] * (6 - len(ratios))]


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
