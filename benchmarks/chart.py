"""The headline rows as an SVG bar chart."""

from xml.sax.saxutils import escape

from benchmarks.tables import number

COLOURS = {
    "runvars": "#0072b2",
    "Dapr": "#d55e00",
    "Dapr, backing off": "#e69f00",
    "Dapr, no shared total": "#f0e442",
    "Redis with no sidecar": "#999999",
}
WIDTH, LEFT, LONGEST, BAR, GAP, TOP = 800, 130, 600, 13, 14, 62


def draw(rows):
    """A group of bars for each row: the median throughput, with a line from the lowest run to the highest."""
    labels = [label for label in COLOURS if all(label in row["figures"] for row in rows)]
    scale = LONGEST / max(max(row["figures"][label]["rate"]["runs"]) for row in rows for label in labels)
    shapes = ['<text x="12" y="22" font-size="15" font-weight="bold">Whole runs a second</text>']
    x = LEFT
    for label in labels:
        shapes.append(f'<rect x="{x}" y="36" width="12" height="12" fill="{COLOURS[label]}"/>')
        shapes.append(f'<text x="{x + 18}" y="46">{label}</text>')
        x += 40 + 6 * len(label)
    y = TOP
    for row in rows:
        middle = y + BAR * len(labels) / 2 + 4
        shapes.append(f'<text x="{LEFT - 10}" y="{middle}" text-anchor="end">{escape(row["name"])}</text>')
        for label in labels:
            rate = row["figures"][label]["rate"]
            low, high = (LEFT + pick(rate["runs"]) * scale for pick in (min, max))
            length = rate["median"] * scale
            shapes.append(f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="{BAR - 1}" fill="{COLOURS[label]}"/>')
            shapes.append(f'<path d="M{low:.1f} {y + BAR // 2}H{high:.1f}" stroke="#222"/>')
            shapes.append(f'<text x="{high + 5:.1f}" y="{y + BAR - 3}" font-size="11">{number(rate["median"])}</text>')
            y += BAR
        y += GAP
    frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" width="{WIDTH}" height="{y}"'
    opening = f'<svg {frame} font-family="sans-serif" font-size="12" fill="#222">'
    return "\n".join([opening, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"])
