"""Runs the manual's examples, each page against a sidecar of its own, and follows its links.

The runbook needs more than a sidecar, and has its own tests.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.pages import PAGES, RUNBOOK, check_examples, examples
from tests.harness.processes import ROOT, clean_environment
from tests.harness.redis_server import redis_program

EXAMPLES = {page: examples(page.read_text("utf-8")) for page in PAGES if page != RUNBOOK}


@pytest.mark.parametrize("page", [page for page in EXAMPLES if EXAMPLES[page]], ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_says(page, start_sidecar, execution, tmp_path):
    sidecar = start_sidecar("--namespace", execution, http=True)
    environment = clean_environment(RUNVARS_ADDRESS=sidecar.address, RUNVARS_HTTP_URL=f"http://{sidecar.http.address}")
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}:{Path(redis_program()).parent}"
    check_examples(EXAMPLES[page], sys.executable, tmp_path, environment)


@pytest.mark.parametrize("shown", ["1\n2\n", "2\n10\n", "10\n", "10\n2\n2\n"])
def test_output_that_is_shown_in_part_or_out_of_order_fails(shown, tmp_path):
    blocks = examples(f"```sh\necho 10; echo 2\n```\n\n```text\n{shown}```\n")
    with pytest.raises(AssertionError, match="printed"):
        check_examples(blocks, sys.executable, tmp_path, clean_environment())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    tracked = subprocess.run(["git", "ls-files", "*.md"], cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    broken = []
    for page in {*PAGES, *(ROOT / name for name in tracked)}:
        prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert {page.name for page in PAGES[1:]} <= set(re.findall(r"docs/([\w-]+\.md)", PAGES[0].read_text("utf-8")))
