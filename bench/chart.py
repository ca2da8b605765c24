"""A bar chart in SVG of each suite's mean query time, on a first read and repeated."""

import statistics
from html import escape

import targets
from results import Document

# These colours, and the grey of the text, have a contrast of 3 or more on white and on near-black.
GREEN, BLUE, AMBER, BROWN, TEXT = "#1f9d6b", "#3d85d8", "#c27c0e", "#a0705a", "#777f89"
# For each mode, each engine's name and colour.
BARS = {
    "first read": {"gpu": ("GPU", GREEN), "cpu": ("CPU", BLUE), "duckdb": ("DuckDB", AMBER)},
    "repeated": {
        "gpu repeated": ("GPU", GREEN),
        "duckdb repeated": ("DuckDB", AMBER),
        "duckdb tables": ("DuckDB's own tables", BROWN),
    },
}
LEFT, BAR_ROOM, WIDTH, LINE, GAP = 150, 480, 720, 18, 10


def _text(x: float, y: float, text: str, more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{more}>{escape(text)}</text>'


def _mean_ms(document: Document) -> dict[tuple[str, str], dict[str, float]]:
    """By suite and mode, for the engines that gave every answer of the suite."""
    seconds = targets.Times(document["results"]).seconds
    groups: dict[tuple[str, str], dict[str, float]] = {}
    for suite in ("tpch", "clicks"):
        for mode, engines in BARS.items():
            for engine in engines:
                keys = [(case, engine) for case in targets.SUITES[suite]]
                if all(key in seconds for key in keys):
                    mean = statistics.geometric_mean(seconds[key] for key in keys)
                    groups.setdefault((suite, mode), {})[engine] = mean * 1000
    return groups


def draw(document: Document) -> str:
    groups = _mean_ms(document)
    if not groups:
        raise ValueError("the results hold no whole suite")
    longest = max(ms for group in groups.values() for ms in group.values())
    shapes, y = [], 0
    for (suite, mode), group in groups.items():
        y += LINE
        shapes.append(_text(LEFT, y, f"{suite}, {mode}", ' font-weight="600"'))
        for engine, ms in group.items():
            y += LINE
            (name, colour), width = BARS[mode][engine], max(1, BAR_ROOM * ms / longest)
            shapes += [
                _text(LEFT - 8, y, name, ' text-anchor="end"'),
                f'<rect x="{LEFT}" y="{y - 12}" width="{width:.1f}" height="14" fill="{colour}"/>',
                _text(LEFT + width + 6, y, f"{ms:.{int(ms < 10)}f} ms"),
            ]
        y += GAP
    machine = document["machine"]
    hardware = ", ".join(filter(None, [machine["gpu"], f"{machine['cores']} cores"]))
    note = f"Geometric mean of the queries' times; shorter is faster. {hardware}."
    shapes.append(_text(LEFT, y + LINE, note, ' font-size="11"'))
    height = y + LINE + GAP
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
            f' viewBox="0 0 {WIDTH} {height}" role="img" font-family="system-ui, sans-serif"'
            f' font-size="13" fill="{TEXT}">',
            "<title>Mean query times of the suites on the GPU, on the CPU and in DuckDB</title>",
            *shapes,
            "</svg>\n",
        ]
    )
