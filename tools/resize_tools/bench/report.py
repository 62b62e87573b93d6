"""Results as Markdown, and as a chart."""

import io
from collections.abc import Iterable, Mapping, Sequence
from statistics import geometric_mean, median

from resize_tools.bench.measuring import Row
from resize_tools.files import write_atomically


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def report(rows: Sequence[Row], contenders: Sequence[str]) -> str:
    timed = [*contenders, "floor"]
    header = ["Workload", *timed, "Over fastest peer", "Of floor", "Compile (s)"]
    groups = {
        name: [row for row in rows if row.group == name]
        for name in dict.fromkeys(row.group for row in rows)
    }
    groups |= {"all": list(rows)} if len(groups) > 1 else {}
    summary = [_summary(*each) for each in groups.items()]
    summary_header = ["Group", "Over fastest peer: mean", "Median", "Worst", "Of floor"]
    cells = [_cells(row, timed) for row in rows]
    return "\n\n".join([table(header, cells), table(summary_header, summary)])


def times(names: Sequence[str], seconds: Mapping[str, float], why: Mapping[str, str]) -> list[str]:
    return [f"{seconds[n] * 1e3:.2f}" if n in seconds else f"– {why[n]}" for n in names]


def _cells(row: Row, timed: Sequence[str]) -> list[str]:
    ratios = f"{row.speedup:.2f}×", f"{row.over_floor:.2f}×", f"{row.compile_seconds:.1f}"
    stock = f" (stock {row.stock_compile_seconds:.1f})" if row.stock_compile_seconds else ""
    return [row.name, *times(timed, row.seconds, row.untimed), *ratios[:-1], ratios[-1] + stock]


def _summary(name: str, rows: Sequence[Row]) -> list[str]:
    speedups, worst = [row.speedup for row in rows], min(rows, key=lambda row: row.speedup)
    return [
        name,
        *(f"{average(speedups):.2f}×" for average in (geometric_mean, median)),
        f"{worst.speedup:.2f}× ({worst.name})",
        f"{geometric_mean(row.over_floor for row in rows):.2f}×",
    ]


def draw_chart(rows: Sequence[Row], title: str, path: str) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.3 + 0.28 * len(rows)), layout="constrained")
    axes = figure.subplots()
    names = [row.name for row in rows]
    axes.barh(names, [row.speedup - 1 for row in rows], left=1, color="#2b6cb0", label="iree-cpu")
    floors = [row.speedup * row.over_floor for row in rows]
    axes.plot(
        floors, names, "|", color="#dd6b20", markersize=13, markeredgewidth=2, label="memory floor"
    )
    for row, floor in zip(rows, floors, strict=True):
        axes.text(max(row.speedup, floor) * 1.05, row.name, f"{row.speedup:.1f}×", va="center")
    axes.set(xscale="log", title=title, xlabel="speed over the fastest peer")
    ticks = [1, 2, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.invert_yaxis()
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    stream = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(stream, format=path.rpartition(".")[2])
    write_atomically(path, stream.getvalue())
