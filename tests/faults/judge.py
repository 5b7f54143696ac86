"""Whether what was recorded keeps the promises."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.faults.workload import NOT_APPLIED
from tests.harness.processes import ToolMissing

EXPECTED_ERRORS = {*NOT_APPLIED, "REVISION_MISMATCH", "OUTCOME_UNKNOWN"}


def build_checker(directory):
    if not shutil.which("go"):
        raise ToolMissing("go, to build the linearizability checker")
    subprocess.run(
        ["go", "build", "-o", directory / "checker", "."], cwd=Path(__file__).with_name("checker"), check=True
    )
    return directory / "checker"


def linearizable(checker, histories):
    """Porcupine's verdict on each history: Ok, Illegal, or Unknown if it ran out of time."""
    lines = "".join(json.dumps(calls) + "\n" for calls in histories)
    return subprocess.run([checker], input=lines, capture_output=True, text=True, check=True).stdout.split()


def violations(checker, records, losses):
    """Each broken promise, as (kind, execution, detail), and how many executions the checker ran out of time on.

    `losses` are the times when Redis was made to lose state.
    """
    found, judged = [], []
    for record in records:
        lossy = any(record.began < ended and began < record.ended for began, ended in losses)
        unexpected = set(+record.errors) - EXPECTED_ERRORS - ({"STATE_LOST"} if lossy else set())
        found += [(reason, record.execution, "") for reason in unexpected]
        if not record.errors["STATE_LOST"]:
            found += [("watch", record.execution, fault) for fault in _watch_faults(record)]
            # A refusal carries no token, so the state that it saw can be lost without a word.
            judged.append((record, [call for call in record.calls if not (lossy and call["Outcome"] == "mismatch")]))
    verdicts = linearizable(checker, [calls for _, calls in judged])
    for (record, _), verdict in zip(judged, verdicts, strict=True):
        if verdict == "Illegal":
            found.append(("not linearizable", record.execution, ""))
    return found, verdicts.count("Unknown")


def _watch_faults(record):
    revisions = [revision for revision, _ in record.events]
    revision_of = {node: revision for revision, node in record.events}
    if revisions != list(range(1, len(revisions) + 1)) or revision_of.get("end") != len(revisions):
        yield "a gap, a repeat or no end"
    if len(revision_of) != len(revisions):
        yield "a call made two events"
    if any(revision_of.get(str(call["ID"])) != call["Revision"] for call in record.calls if "Revision" in call):
        yield "an acknowledged write is not at its revision"
    if any(str(id_) in revision_of for id_ in record.not_applied):
        yield "a refused write made an event"
