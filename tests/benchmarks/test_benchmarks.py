import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import report, results, tables
from benchmarks.__main__ import SUITES
from benchmarks.lab import Lab
from benchmarks.rows import Comparison, Row
from benchmarks.sections import SECTIONS
from benchmarks.suites import storage
from benchmarks.values import generate
from tests.harness.processes import ROOT
from tests.scenarios.drivers import go

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="the benchmark needs Linux and two cores"
)

ROWS = [
    "orders/order, 1 at once",
    "conversations/conversation, 1 at once",
    "throughput/set, 64 callers, 1 execution",
    "http/read, 1 caller",
    "clients/Go, increment",
    "typed/dataclasses",
    "features/Apply of 10/Go",
    "documents/increment, 64 callers on one counter",
    "catalog/start and complete, 1 at once, one Redis",
    "evaluated/a loop in text/Go, 64 callers, 64 executions",
    "encryption/increment, 64 callers on one counter",
    "fairness/50 readers of a 2 MB value",
    "blocking/1,000 numbers of 700 digits: increment",
]


def benchmarks(*arguments):
    done = subprocess.run([sys.executable, "-m", "benchmarks", *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.timeout(900)  # With cold caches it builds two Go programs first.
def test_a_row_of_each_timed_suite_runs_and_reaches_the_results(tmp_path):
    # Built here, a missing Go skips the test, and the build has both cores.
    go.build("benchmarks/go")
    go.command()

    benchmarks("--rounds=1", "--seconds=0.2", f"--only=^({'|'.join(ROWS)})$", f"--results={tmp_path}")

    rows = [row for suite in SUITES for row in results.load(tmp_path, suite)]
    assert [row["id"] for row in rows] == ROWS
    report.rewrite(checkout(tmp_path), rows)
    written = (tmp_path / "benchmarks/RESULTS.md").read_text()
    assert all(row["name"] in written for row in rows)
    assert "runvars ÷ Go proxy" in written
    assert "Verdict" not in written
    assert "Redis with no sidecar" in ElementTree.parse(tmp_path / "docs/performance.svg").getroot().itertext()


def checkout(folder):
    """A copy of the pages that a report changes."""
    for page in ("README.md", "docs/performance.md", "benchmarks/RESULTS.md"):
        (folder / page).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / page, folder / page)
    return folder


def test_the_headline_has_daprs_better_way_and_the_page_has_each_loss(tmp_path):
    def row(table, name, metric, **figures):
        contenders = {label.replace("_", " ").replace("Dapr ", "Dapr, "): each for label, each in figures.items()}
        runs = {label: functools.partial(dict, {metric: each}) for label, each in contenders.items()}
        measured = Row(table, name, runs, [Comparison(metric, "runvars", peer) for peer in list(runs)[1:]])
        return measured.measure(Lab(1, None, 1), 1) | {"conditions": {"daprd --version": "1"}}

    rows = [
        row("orders", "order, 7 at once", "rate", runvars=90, Dapr=10, Dapr_backing_off=20, Dapr_no_shared_total=120),
        row("latency", "slower", "p50_ms", runvars=5, Dapr=4),
        row("latency", "quicker", "p50_ms", runvars=4, Dapr=5),
    ]
    report.rewrite(checkout(tmp_path), rows)

    assert re.findall(r"\| ([\d.]+)\N{MULTIPLICATION SIGN}", (tmp_path / "README.md").read_text()) == ["4.5", "0.75"]
    page = (tmp_path / "docs/performance.md").read_text()
    assert re.findall(r"\| (slower|quicker) .* ([\d.]+)\N{MULTIPLICATION SIGN}", page) == [("slower", "0.8")]


def test_a_row_of_the_storage_suite_runs_and_is_judged(monkeypatch):
    """Its rows take no notice of --seconds, so this one is cut to a few calls, which misses its target."""
    measure = storage._measure
    monkeypatch.setattr(storage, "_measure", lambda lab, work, calls: measure(lab, work, 5))
    monkeypatch.setattr(storage, "SETTLE_SECONDS", 0)
    with contextlib.closing(Lab(1, None, 1)) as lab:
        (row,) = [row for row in storage.rows(lab) if row.name == "400 keyed updates of a field in 500 KB"]
        result = row.measure(lab, 1)
    assert [(each["metric"], each["met"]) for each in result["comparisons"]] == [("calls", False), ("redis_mib", True)]
    assert result["comparisons"][0]["measured"] == 5
    assert row.name in tables.figures([result])


def test_the_results_have_a_place_for_every_row():
    rows = [row for suite in SUITES.values() for row in suite(Lab(1, "daprd", 1))]
    assert {row.table for row in rows} == {table for section in SECTIONS for table in section.tables.split()}
    assert len({row.id for row in rows}) == len(rows)


@settings(max_examples=30)
@given(st.integers(4, 5000), st.integers())
def test_generated_values_are_json_of_the_size_asked(size, seed):
    text = generate(size, seed)
    assert (len(text.encode()), type(json.loads(text))) == (size, list)
