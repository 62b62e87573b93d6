"""Results as Markdown, and as a chart."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median

from resize_tools import reporting
from resize_tools.bench.measuring import Settings, Timing
from resize_tools.files import write_atomically


@dataclass(frozen=True)
class Row:
    name: str
    group: str
    form: str
    compile_seconds: str
    timing: Timing
    ours: Sequence[str]
    peers: Sequence[str]

    @property
    def speedup(self) -> float:
        return self.timing.gain(self.ours, self.peers)

    @property
    def over_floor(self) -> float:
        return 1 / self.timing.gain(self.ours, ["floor"])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def beside_peers(measured: Iterable[Row], contenders: Sequence[str], settings: Settings) -> None:
    timed, rows, cells = [*contenders, "floor"], [], []
    for row in measured:
        reporting.say(f"{row.name}: {row.speedup:.1f}×, {row.form}")
        ratios = f"{row.speedup:.2f}×", f"{row.over_floor:.2f}×"
        cells.append([row.name, *row.timing.cells(timed), *ratios, row.compile_seconds])
        rows.append(row)
    groups = {each.group: [row for row in rows if row.group == each.group] for each in rows}
    groups |= {"all": rows} if len(groups) > 1 else {}
    header = ["Workload", *timed, "Over fastest peer", "Of floor", "Compile (s)"]
    means = ["Group", "Over fastest peer: mean", "Median", "Worst", "Of floor"]
    print(table(header, cells), table(means, map(_summary, groups, groups.values())), sep="\n\n")
    if settings.chart:
        title = f"mlir-resize on {settings.threads} thread{'s' * (settings.threads > 1)}"
        _draw_chart(rows, title, settings.chart)


def _summary(name: str, rows: Sequence[Row]) -> list[str]:
    speedups, worst = [row.speedup for row in rows], min(rows, key=lambda row: row.speedup)
    return [
        name,
        *(f"{average(speedups):.2f}×" for average in (geometric_mean, median)),
        f"{worst.speedup:.2f}× ({worst.name})",
        f"{geometric_mean(row.over_floor for row in rows):.2f}×",
    ]


def _draw_chart(rows: Sequence[Row], title: str, path: str) -> None:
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
