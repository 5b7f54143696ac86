"""`runvars doctor`."""

import textwrap

import click

from runvars import BadTokenError, Finding, RunvarsError, Verdict
from runvars_sidecar.cli.commands import Sidecar, Unreachable, client_command, failure_of
from runvars_sidecar.cli.exits import Exit
from runvars_sidecar.cli.inspecting.screen import GAP, Screen, Styled, padded, width_of
from runvars_sidecar.cli.output import print_json, visible

_MARKS = {
    Verdict.OK: Styled("✓ ok", "green"),
    Verdict.WARNING: Styled("! warning", "yellow"),
    Verdict.PROBLEM: Styled("✗ problem", "red"),
}


@client_command("doctor")
def doctor(sidecar: Sidecar, as_json: bool) -> None:
    """Check the sidecar, its Redis and its collector, and say how to mend what is wrong.

    The exit code is 1 if there is a problem, and 4 if the sidecar cannot be reached. Warnings leave it 0.

    \b
      runvars doctor
      runvars doctor --address sidecar.internal:7411 --tls-ca-file ca.pem --token-file token
    """
    try:
        findings = sidecar.connect().diagnose()
        code = Exit.FAILED if any(it.verdict is Verdict.PROBLEM for it in findings) else Exit.OK
    except Unreachable as error:
        findings, code = [Finding("sidecar", Verdict.PROBLEM, error.detail, error.remedy)], error.code
    except RunvarsError as error:
        remedy = "Look at the sidecar's log."
        if isinstance(error, BadTokenError):
            remedy = "Give --token-file (RUNVARS_TOKEN_FILE) a file with one of the sidecar's tokens."
        findings, code = [Finding("sidecar", Verdict.PROBLEM, error.message, remedy)], failure_of(error).code
    screen = Screen()
    if as_json:
        print_json({"findings": findings})
    elif screen.for_people:
        _print_findings(screen, findings)
    else:
        for finding in findings:
            screen.record(finding.verdict.lower(), finding.subject, finding.detail, finding.remedy)
    raise click.exceptions.Exit(code)


def _print_findings(screen: Screen, findings: list[Finding]) -> None:
    mark_width = max(width_of(_MARKS[it.verdict]) for it in findings)
    subject_width = max(width_of(it.subject) for it in findings)
    indent = " " * (mark_width + subject_width + 2 * len(GAP))
    for finding in findings:
        start = [*padded(_MARKS[finding.verdict], mark_width), *padded(Styled(finding.subject, "bold"), subject_width)]
        for text, style in ((finding.detail, ""), (finding.remedy and f"→ {finding.remedy}", "cyan")):
            room = max(screen.width - len(indent), 30)
            for line in textwrap.wrap(visible(text), room, break_long_words=False, break_on_hyphens=False):
                screen.line(*start, Styled(line, style))
                start = [indent]
