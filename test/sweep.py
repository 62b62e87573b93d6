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

SUITES = ("standard", "further", "graphs", "schemas", "opinfo", "mends")
HARD = ("graphs", "schemas", "opinfo")
"""These reach odd corners, where an error from IREE is counted and is no fault."""
LEAST_SHARES = {"static": 0.93, "dynamic": 0.90}
"""Of the standard's node tests that have to be right. The others have to be refused."""
UNCOUNTED = ("arithmetic", "recurrences", "control flow", "signals")
"""These families may have no fault either, but many of their tests are refused for good."""
PAGE, HEADING = Path(__file__).parent.parent / "docs" / "support.md", "## Standings"
INTRODUCTION = """
Every op of ONNX's default domain and of PyTorch's core ATen set has a
[standing](semantics.md#standings). `python test/sweep.py --write` writes these lists, and without
that option it runs the trials behind them and counts the right ones in each family.
"""


def problems_of(found, is_whole):
    standards = [each for each in found if each.trial.name.startswith("test_")]
    for variant, least in LEAST_SHARES.items() if is_whole and standards else ():
        counted = (x for x in standards if standard.FAMILY_OF[x.trial.op] not in UNCOUNTED)
        counted = (x for x in counted if x.trial.op not in refusals.ALWAYS)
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


def counted(found):
    """A cell has the right results among the trials."""
    variants, counts = ("static", "dynamic", "f16", "variable"), defaultdict(Counter)
    for suite, each in [(name, verdict) for name, own in found.items() for verdict in own]:
        family = (standard.FAMILY_OF | opinfo.FAMILY_OF).get(each.trial.op, "others")
        counts[suite, family][each.trial.variant, each.kind == "right"] += each.kind != "absent"
    rows = [
        [
            *key,
            *(f"{n[v, True]} / {t}" if (t := n[v, True] + n[v, False]) else "–" for v in variants),
        ]
        for key, n in sorted(counts.items())
    ]
    return table(["Suite", "Family", *map(str.title, variants)], rows)


def section():
    lines = [HEADING, INTRODUCTION]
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
    add("--seed", default="0", help="for the sample: any text, such as a commit's hash")
    add("--only", default="", help="a part of the name of an op, a test or a variant")
    add("--target", default="iree-cpu", choices=["iree-cpu", "linalg"])
    add("--write", action="store_true", help="only write the standings into docs/support.md")
    arguments = parser.parse_args()
    if arguments.write:
        PAGE.write_text(PAGE.read_text().partition(HEADING)[0] + section())
        return False
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    warm_up()
    rng, found, problems = random.Random(arguments.seed), {}, []
    for suite in arguments.suite:
        trials = import_module(f"support.vetting.{suite}").trials()
        trials = [t for t in trials if arguments.only in f"{t.op} {t.name} {t.variant}"]
        if arguments.sample:
            trials = rng.sample(trials, round(arguments.sample * len(trials)))
        if suite == "mends":
            problems += unneeded_mends(trials)
        else:
            found[suite] = list(verdicts(trials, arguments.target))
            faults = [kind for kind in FAULTS if kind != "failed" or suite not in HARD]
            problems += [str(each) for each in found[suite] if each.kind in faults]
        print(f"{suite}: {len(trials)} trials", flush=True)
    every = [each for own in found.values() for each in own]
    problems += problems_of(every, is_whole=not (arguments.sample or arguments.only))
    print(counted(found), *problems, dict(Counter(each.kind for each in every)), sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
