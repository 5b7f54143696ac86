"""The long form of the fault suite: `python -m tests.faults.soak`, or `make soak`."""

import argparse
import collections
import sys
import tempfile
from pathlib import Path

from tests.faults import overload, suite
from tests.faults.deployment import Deployment
from tests.faults.nemesis import FAULTS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*FAULTS, "overload"], help="any of: %(default)s")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=70, help="the least for each topology")
    parser.add_argument("--mutations", type=int, default=340_000, help="the least for each topology")
    parser.add_argument("--overload-seconds", type=int, default=600)
    arguments = parser.parse_args()
    passed = True
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as directory:
            passed &= (_overload if part == "overload" else _faults)(Path(directory), part, arguments)
    sys.exit(not passed)


def _faults(directory, topology, arguments):
    with Deployment(directory, topology) as deployment:
        report = suite.run(deployment.start(), arguments.seed, faults=arguments.faults, mutations=arguments.mutations)
    print(f"{topology}: {report.mutations:,} mutations in {report.executions:,} executions")
    print(f"  {report.faults.total()} faults: {dict(report.faults)}")
    print(f"  executions that the checker ran out of time on: {report.undecided}")
    print(f"  refusals: {dict(+report.errors)}")
    print(f"  first writes on an id that had {report.runs_reused:,} runs: {dict(report.first_writes)}")
    print(f"  forks: {dict(report.forks)}")
    print(f"  violations: {dict(collections.Counter(kind for kind, _, _ in report.violations)) or 'none'}", flush=True)
    for violation in report.violations[:20]:
        print("   ", *violation)
    return not report.violations


def _overload(directory, _, arguments):
    report = overload.run(directory, arguments.overload_seconds)
    megabytes = report.peak_mib * 2**20 / 1e6
    print(f"overload for {arguments.overload_seconds} s: {dict(report.outcomes)}")
    print(f"  {report.acknowledged:,} increments acknowledged, {report.counted:,} counted; peak {megabytes:.0f} MB")
    return report.acknowledged == report.counted and megabytes < 200


if __name__ == "__main__":
    main()
