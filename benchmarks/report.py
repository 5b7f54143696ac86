"""Fills in the marked parts of a page from results.

A part lies between `<!-- results: KIND TABLE... -->` and `<!-- end -->`, and shows the rows of those tables.
"""

import re

from benchmarks import chart, results, tables

_PART = re.compile(r"^(<!-- results: (\w+)([\w ]*) -->\n).*?^(<!-- end -->)", re.M | re.S)
_TABLES = {"figures": tables.figures, "ratios": tables.ratios, "grid": tables.grid}


def rewrite(page, rows):
    """Rewrite the page, and the chart beside it. A part for which there are no results is left as it is."""

    def fill(part):
        opening, kind, names, closing = part.groups()
        chosen = [row for row in rows if row["table"] in names.split() or not names]
        if not chosen:
            return part[0]
        if kind == "chart":
            picture = page.with_suffix(".svg")
            picture.write_text(chart.draw(chosen))
            content = f"![Throughput of runvars and its peers; the tables have the same figures]({picture.name})"
        elif kind == "conditions":
            content = _conditions(chosen)
        else:
            content = _TABLES[kind](chosen)
        return f"{opening}\n{content}\n\n{closing}"

    page.write_text(_PART.sub(fill, page.read_text()))


def _conditions(rows):
    """Every value that any row was measured under, so that a mixture of runs shows."""
    found = {name: dict.fromkeys(row["conditions"][name] for row in rows) for name in rows[0]["conditions"]}
    if len(versions := found["daprd --version"]) > 1:  # Most suites have no use for Dapr.
        versions.pop(results.NO_DAPRD, None)
    return tables.table(["Condition", "Value"], [[name, "; ".join(values)] for name, values in found.items()])
