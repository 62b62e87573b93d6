"""Holds the standing of each op against outside tests, and each mend against its own absence."""

import argparse
import random
import sys
import warnings
from collections import Counter, defaultdict
from importlib import import_module
from pathlib import Path

import onnxruntime

from mlir_resize.standings import Standing, refusals, standing_of
from mlir_resize.standings.vetted import VETTED
from resize_tools.bench.report import table
from support.vetting import opinfo, standard
from support.vetting.trials import FAULTS, verdicts, warm_up

SUITES = ("standard", "further", "opinfo", "mends")
LEAST_SHARES = {"static": 0.93, "dynamic": 0.90}
"""Of the standard's node tests that have to be right. The others have to be refused."""
UNCOUNTED = ("arithmetic", "recurrences")
"""These families may have no fault either, but half of the first is casts to types of few bits."""
PAGE, HEADING = Path(__file__).parent.parent / "docs" / "support.md", "## Standings"
INTRODUCTION = """
Every op has a [standing](semantics.md#standings). `python test/sweep.py --write` runs the outside
tests on iree-cpu, and writes this section. A cell counts the right results among the trials, and
all the others were refused with their op named. "Variable" makes every input of the test an input
of the model, where the other columns make all but the first constants. Most refusals in
arithmetic are casts of floats with 8 bits or fewer.
"""


def problems_of(found, is_whole):
    yield from (str(each) for each in found if each.kind in FAULTS)
    standards = [each for each in found if each.trial.name.startswith("test_")]
    for variant, least in LEAST_SHARES.items() if is_whole and standards else ():
        counted = (x for x in standards if standard.FAMILY_OF[x.trial.op] not in UNCOUNTED)
        kinds = Counter(each.kind for each in counted if each.trial.variant == variant)
        if (share := kinds["right"] / kinds.total()) < least:
            yield f"only {share:.1%} of the {variant} node tests are right"
    tried = {each.trial.op for each in standards if is_whole}
    for op in sorted(tried & VETTED - {each.trial.op for each in found if each.kind == "right"}):
        yield f"{op} counts as vetted, but passed no test"


def unneeded_mends(trials):
    """Each of these trials runs without its mend."""
    for target in {each.target for each in trials}:
        own = [each for each in trials if each.target == target]
        for verdict in verdicts(own, target, batch=1, seconds=20):
            if verdict.kind in ("right", "absent"):
                yield f"the mend {verdict.trial.name!r} is no longer needed; delete it"


def section(found):
    variants, counts = ("static", "dynamic", "f16", "variable"), defaultdict(Counter)
    for each in (each for each in found if each.kind != "absent"):
        suite = "PyTorch's OpInfo" if each.trial.op.startswith("aten.") else "Further sizes"
        suite = "ONNX's node tests" if each.trial.name.startswith("test_") else suite
        family = (standard.FAMILY_OF | opinfo.FAMILY_OF)[each.trial.op]
        counts[suite, family][each.trial.variant, each.kind == "right"] += 1
    rows = [
        [
            *key,
            *(f"{n[v, True]} / {t}" if (t := n[v, True] + n[v, False]) else "–" for v in variants),
        ]
        for key, n in sorted(counts.items())
    ]
    lines = [HEADING, INTRODUCTION, table(["Tests", "Family", *map(str.title, variants)], rows), ""]
    for standing in (Standing.VETTED, Standing.MENDED, Standing.REFUSED):
        for dialect in ("onnx", "aten"):
            ops = [op for op in sorted({*VETTED, *refusals.ALWAYS}) if standing_of(op) is standing]
            names = [op.partition(".")[2] for op in ops if op.startswith(dialect)]
            lines.append(f"- **{standing.title()}, `{dialect}`:** {', '.join(names)}.")
    lines += ["", "The ops of the first table are ours, and every other op is unknown.", ""]
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--suite", nargs="+", default=SUITES, choices=SUITES)
    add("--sample", type=float, help="the share of the trials to run")
    add("--seed", type=int, default=0, help="for the sample")
    add("--only", default="", help="a part of the name of an op, a test or a variant")
    add("--target", default="iree-cpu", choices=["iree-cpu", "linalg"])
    add("--write", action="store_true", help="write the standings into docs/support.md")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    warm_up()
    rng, found, problems = random.Random(arguments.seed), [], []
    for suite in arguments.suite:
        trials = import_module(f"support.vetting.{suite}").trials()
        trials = [t for t in trials if arguments.only in f"{t.op} {t.name} {t.variant}"]
        if arguments.sample:
            trials = rng.sample(trials, round(arguments.sample * len(trials)))
        if suite == "mends":
            problems += unneeded_mends(trials)
        else:
            found += verdicts(trials, arguments.target)
        print(f"{suite}: {len(trials)} trials", flush=True)
    is_whole = not (arguments.sample or arguments.only)
    problems += problems_of(found, is_whole)
    print(*problems, dict(Counter(each.kind for each in found)), sep="\n")
    if arguments.write and not problems:
        PAGE.write_text(PAGE.read_text().partition(HEADING)[0] + section(found))
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
