"""Measure runvars, or write the results into the repository. It needs Linux, two cores and Go."""

import argparse
import contextlib
import os
import re
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path

from benchmarks import report, results, tables
from benchmarks.lab import Lab
from benchmarks.suites import (
    blocking,
    clients,
    compare,
    edits,
    evaluation,
    fairness,
    http_door,
    runs,
    security,
    storage,
    typed,
    whole_runs,
    wide,
)
from tests.harness.processes import ROOT, ToolMissing

SUITES = {
    "whole": whole_runs.rows,
    "compare": compare.rows,
    "http": http_door.rows,
    "clients": clients.rows,
    "typed": typed.rows,
    "wide": wide.rows,
    "edits": edits.rows,
    "runs": runs.rows,
    "evaluation": evaluation.rows,
    "security": security.rows,
    "fairness": fairness.rows,
    "blocking": blocking.rows,
    "storage": storage.rows,
}


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all); or report, which runs nothing")
    add("--daprd", metavar="PATH", help="a daprd to compare with; without it the Go proxy stands in")
    add("--rounds", type=int, default=3, metavar="N", help="runs of each contender (default: 3)")
    add("--seconds", type=float, default=1, metavar="S", help="the length of a run (default: 1)")
    add("--only", default="", metavar="REGEX", help="only the rows whose ids match, in either case")
    add("--list", action="store_true", help="print the rows' ids and run nothing")
    add("--seed", type=int, default=1, metavar="N", help="picks the generated values (default: 1)")
    add("--results", type=Path, default=ROOT / "build/benchmarks", metavar="DIR", help="default: build/benchmarks")
    add("--checkout", type=Path, default=ROOT, metavar="DIR", help="where report writes (default: this one)")
    arguments = parser.parse_intermixed_args()
    if arguments.suites == ["report"]:
        return arguments
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite called {min(unknown)!r}; choose from {', '.join(SUITES)}, or report alone")
    if arguments.rounds < 1 or not 0 < arguments.seconds <= 600:
        parser.error("--rounds must be 1 or more, and --seconds above 0 and at most 600")
    if arguments.daprd and not shutil.which(arguments.daprd):
        parser.error(f"--daprd: {arguments.daprd} is not a program")
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        parser.error("the benchmark pins processes to cores, so it needs Linux and at least two")
    try:
        arguments.only = re.compile(arguments.only, re.IGNORECASE)
    except re.error as error:
        parser.error(f"--only: {error}")
    return arguments


def run(arguments):
    """Measure the chosen rows. A row that fails, as on a wrong final value, makes the exit code 1; a miss does not."""
    lab = Lab(arguments.seconds, arguments.daprd, arguments.seed)
    suites = {name: list(SUITES[name](lab)) for name in arguments.suites or SUITES}
    chosen = {name: [row for row in rows if arguments.only.search(row.id)] for name, rows in suites.items()}
    if not any(chosen.values()):
        sys.exit("No row matches --only; --list alone shows them all.")
    if arguments.list:
        print(*(row.id for rows in chosen.values() for row in rows), sep="\n")
        return
    if not arguments.daprd:
        print("No --daprd was given, so Dapr is left out and the throughput targets are held to the Go proxy.")
    conditions, measured, failed = results.conditions(lab), [], []
    lab.pin()
    for suite, rows in chosen.items():
        with contextlib.closing(lab):
            for row in rows:
                if result := measure(lab, row, arguments.rounds):
                    result["conditions"] = conditions | {"--rounds": str(arguments.rounds)}
                    measured.append(result)
                else:
                    failed.append(row.id)
                results.save(arguments.results, suite, [each.id for each in suites[suite]], row.id, result)
    summarize(measured)
    if failed:
        sys.exit("These rows failed:\n" + "\n".join(failed))


def measure(lab, row, rounds):
    """Print and return a row's result, or else why it has none."""
    print(f"\n{row.id}", end="", flush=True)
    start = time.monotonic()
    try:
        result = row.measure(lab, rounds)
    except ToolMissing as missing:
        print(f" needs {missing}")
        return None
    except Exception:
        print(f"\n{traceback.format_exc()}")
        lab.close()  # The next row must not inherit a dead process or a wrong count of spans.
        return None
    print(f" ({time.monotonic() - start:.0f} s)\n{tables.figures([result])}")
    if result["comparisons"]:
        print(tables.ratios([result], judged=True))
    return result


def summarize(measured):
    verdicts = [each["met"] for row in measured for each in row["comparisons"]]
    print(f"\nTargets: {verdicts.count(True)} met, {verdicts.count(False)} missed")
    if False in verdicts:
        misses = [(row, [each for each in row["comparisons"] if each["met"] is False]) for row in measured]
        print(tables.ratios([{"name": row["id"], "comparisons": missed} for row, missed in misses], judged=True))


def main():
    arguments = parse_arguments()
    if arguments.suites != ["report"]:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
        run(arguments)
        return
    found = {suite: results.load(arguments.results, suite) for suite in SUITES}
    if lacking := [suite for suite, rows in found.items() if not rows]:
        sys.exit(f"{arguments.results} has no results of {', '.join(lacking)}; the report needs every suite.")
    report.rewrite(arguments.checkout, [row for rows in found.values() for row in rows])


if __name__ == "__main__":
    try:
        main()
    except ToolMissing as missing:
        sys.exit(f"The benchmark needs {missing}.")
    except KeyboardInterrupt:
        sys.exit(130)
