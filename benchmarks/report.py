"""Writes results into the repository: all of them to RESULTS.md, and the main ones to the README and the manual."""

import re
import textwrap
from pathlib import Path
from typing import Any

from benchmarks import chart, results, tables
from benchmarks.sections import SECTIONS

Rows = list[dict[str, Any]]

_OPENING = """# Benchmark results

`make bench ARGS=report` writes this file. [Performance](../docs/performance.md) has the method that all rows share.
"""
_PART = re.compile(r"^(<!-- results: (\w+) -->\n).*?^(<!-- end -->)", re.M | re.S)
_HEADLINES = {
    "An order, whose ten parallel rows add to one total": ("order", ("Dapr", "Dapr, backing off")),
    "The same, if Dapr keeps no shared total": ("order", ("Dapr, no shared total",)),
    "A conversation, one turn after another": ("conversation", ("Dapr",)),
}


def rewrite(root: Path, rows: Rows) -> None:
    """Rewrite the files of the checkout at `root`. A marked part for which there are no results is left as it is."""
    (root / "benchmarks/RESULTS.md").write_text(_full_results(rows))
    if orders := [row for row in rows if row["table"] == "orders"]:
        (root / "docs/performance.svg").write_text(chart.draw(orders))
    parts = {"headline": _headline(rows), "losses": _losses(rows)}
    for page in (root / "README.md", root / "docs/performance.md"):
        page.write_text(_PART.sub(lambda part: _filled(part, parts[part[2]]), page.read_text()))


def _filled(part: re.Match[str], content: str) -> str:
    return f"{part[1]}\n{content}\n\n{part[3]}" if content else part[0]


def _full_results(rows: Rows) -> str:
    blocks = [_OPENING.strip(), _conditions(rows)]
    for section in SECTIONS:
        if chosen := [row for row in rows if row["table"] in section.tables.split()]:
            blocks += [f"## {section.title}", textwrap.fill(" ".join(section.method.split()), 120)]
            blocks += [getattr(tables, kind)(chosen) for kind in section.kinds.split()]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _conditions(rows: Rows) -> str:
    """Every value that any row was measured under, so that a mixture of runs shows."""
    found = {name: dict.fromkeys(row["conditions"][name] for row in rows) for name in rows[0]["conditions"]}
    if len(versions := found["daprd --version"]) > 1:  # Most suites have no use for Dapr.
        versions.pop(results.NO_DAPRD, None)
    return tables.table(["Condition", "Value"], [[name, "; ".join(values)] for name, values in found.items()])


def _speeds(row: dict[str, Any]) -> dict[tuple[str, str], float]:
    """By subject and peer, how many times as fast as Dapr it is."""
    return {
        (each["subject"], each["peer"]): each["measured"] if each["metric"] == "rate" else 1 / each["measured"]
        for each in row["comparisons"]
        if (each["peer"] or "").startswith("Dapr") and each["metric"] in ("rate", "p50_ms")
    }


def _headline(rows: Rows) -> str:
    """Whole runs a second as a multiple of Dapr's, by the number at once. Dapr has the better of its ways."""
    cells: dict[str, dict[str, str]] = {}
    for title, (shape, peers) in _HEADLINES.items():
        for row in rows:
            if row["name"].startswith(f"{shape}, ") and (speeds := _speeds(row)):
                least = min(speeds["runvars", peer] for peer in peers)
                cells.setdefault(title, {})[row["name"].removeprefix(f"{shape}, ")] = tables.times(least)
    return tables.matrix("Whole run", cells) if cells else ""


def _losses(rows: Rows) -> str:
    """What the headline does not show: each other row in which Dapr is faster."""
    lines = [
        [row["name"], subject, peer, tables.times(speed)]
        for row in rows
        for (subject, peer), speed in _speeds(row).items()
        if speed < 1 and not (row["table"] in ("orders", "conversations") and subject == "runvars")
    ]
    return tables.table(["Work", "With", "Against", "Speed"], lines) if lines else ""
