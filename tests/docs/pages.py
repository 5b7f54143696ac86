"""The manual's pages, the blocks of code in them, and a way to run those."""

import re
import subprocess
from pathlib import Path

from tests.harness.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNBOOK = ROOT / "docs/runbook.md"
BLOCK = re.compile(
    r"^(?P<excuse><!-- not run: .*\n)?```(?P<language>\w+)\n(?P<code>(?:.*\n)*?)```\n"
    r"(?:\n?```text\n(?P<output>(?:.*\n)*?)```\n)?",
    re.M,
)
_BOUNDARY = "--- the end of a block ---"
_PRINT_BOUNDARY = {"python": f"print({_BOUNDARY!r}, flush=True)\n", "sh": f"echo {_BOUNDARY!r}\n"}


def blocks_of(name):
    return list(BLOCK.finditer((ROOT / "docs" / name).read_text("utf-8")))


def examples(text, languages=("python", "sh")):
    """The blocks of a page's text that are meant to run."""
    return [block for block in BLOCK.finditer(text) if block["language"] in languages and not block["excuse"]]


def lines_of(text):
    """Spaces at a line's end do not count, since a page can't show them."""
    return [line.rstrip() for line in text.splitlines()]


def run_examples(blocks, python, directory, environment):
    """Each block that shows its output, with the lines that it really printed on the standard output.

    The blocks of one language run in order as one script, in an empty folder. The first block's language goes first.
    """
    (empty := Path(directory) / "empty").mkdir(parents=True)
    script, printed = Path(directory) / "example", []
    for language in dict.fromkeys(block["language"] for block in blocks):
        own = [block for block in blocks if block["language"] == language]
        script.write_text("".join(block["code"] + _PRINT_BOUNDARY[language] for block in own), "utf-8")
        command = [python, "-W", "error", script] if language == "python" else ["bash", "-e", script]
        ran = subprocess.run(
            command, cwd=empty, env=environment, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        printed += zip(own, map(lines_of, ran.stdout.split(f"{_BOUNDARY}\n")[:-1]), strict=True)
    return [(block, lines) for block, lines in printed if block["output"]]


def check_examples(blocks, python, directory, environment):
    """Fails unless each block prints just the lines that the page shows for it, in that order."""
    for block, lines in run_examples(blocks, python, directory, environment):
        assert lines == lines_of(block["output"]), f"{block['code']}printed {lines}"
