"""Results as Markdown tables, which read well enough on a terminal too."""

from benchmarks.rows import METRICS


def number(value):
    """Three significant digits, or for a larger number all of them."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(headings, lines):
    widths = [max(map(len, column)) for column in zip(headings, *lines, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in [headings, rule, *lines])


def _figure(figure):
    low, high = min(figure["runs"]), max(figure["runs"])
    return number(figure["median"]) + (f" ({number(low)} to {number(high)})" if low != high else "")


def times(ratio: float) -> str:
    return number(ratio) + "\N{MULTIPLICATION SIGN}"


def _amount(comparison, value):
    return times(value) if comparison["peer"] else number(value)


def figures(rows):
    """Each contender's medians, with the lowest and highest run."""
    metrics = [m for m in METRICS if any(m in each for row in rows for each in row["figures"].values())]
    lines = [
        [row["name"], label, *(_figure(found[metric]) if metric in found else "" for metric in metrics)]
        for row in rows
        for label, found in row["figures"].items()
    ]
    return table(["Work", "With", *(METRICS[metric] for metric in metrics)], lines)


def ratios(rows, *, judged=False):
    """Each comparison. If `judged`, a target comes with whether it is met."""
    lines = []
    for row in rows:
        for each in row["comparisons"]:
            what = f"{each['subject']} ÷ {each['peer']}" if each["peer"] else each["subject"]
            line = [row["name"], METRICS[each["metric"]], what, _amount(each, each["measured"])]
            lines.append(line + _judgement(each) * judged)
    return table(["Work", "Figure", "Of", "Measured", *["Target", "Verdict"] * judged], lines)


def _judgement(comparison):
    bounds = {"≥": comparison["at_least"], "≤": comparison["at_most"]}
    target = "".join(f"{sign} {_amount(comparison, bound)}" for sign, bound in bounds.items() if bound is not None)
    return [target, {True: "met", False: "missed", None: ""}[comparison["met"]]]


def grid(rows):
    """A line for each name, with each subject's median and its ratio to its peer. Columns are clients or subjects."""
    cells = {}
    for row in rows:
        for each in row["comparisons"]:
            median = row["figures"][each["subject"]][each["metric"]]["median"]
            text = f"{number(median)} ({_amount(each, each['measured'])})"
            cells.setdefault(row["name"], {})[row["column"] or each["subject"]] = text
    return matrix("Work", cells)


def matrix(heading: str, cells: dict[str, dict[str, str]]) -> str:
    """Texts by the name of their line and then of their column."""
    columns = list(dict.fromkeys(column for line in cells.values() for column in line))
    return table([heading, *columns], [[name, *(line.get(c, "") for c in columns)] for name, line in cells.items()])
