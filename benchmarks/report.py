"""The results as JSON, and from them the table in benchmarks.md and its chart."""

import json
import os
import platform
import re
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from benchmarks.rows import Row, figure
from eventkit.threads import core_count

PAGE, RESULTS, CHART = "benchmarks.md", "benchmarks.json", "benchmarks.svg"
MARK = "<!-- `make bench` writes everything below. -->"
STYLES = {
    "met": ("meets its goal (2x to 10x)", "#2a7f62", "o"),
    "at the limit": ("at a limit", "#3b6fb6", "s"),
    "short": ("short of its goal", "#d1602b", "v"),
}


@dataclass(frozen=True)
class Result:
    """One run of one benchmark."""

    machine: str
    seconds: float
    rows: list[Row]


def this_machine() -> str:
    name = platform.processor() or platform.machine()
    with suppress(OSError, TypeError):
        name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{core_count()} cores of {name} with {gigabytes:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}"
    )


def load(docs: Path) -> dict[str, Result]:
    stored = json.loads((docs / RESULTS).read_text()) if (docs / RESULTS).exists() else {}
    return {
        name: Result(**result | {"rows": [Row(**row) for row in result["rows"]]})
        for name, result in stored.items()
    }


def update(docs: Path, name: str, result: Result) -> None:
    """Replace one benchmark's rows, and write the results, the table and the chart again."""
    results = dict(sorted((load(docs) | {name: result}).items()))
    stored = {name: asdict(result) for name, result in results.items()}
    (docs / RESULTS).write_text(json.dumps(stored, indent=1) + "\n")
    opening = (docs / PAGE).read_text().partition(MARK)[0].rstrip()
    (docs / PAGE).write_text(f"{opening}\n\n{MARK}\n\n{page(results)}")
    draw(results, docs / CHART)


def page(results: dict[str, Result]) -> str:
    machines = "; and on ".join(dict.fromkeys(result.machine for result in results.values()))
    minutes = sum(result.seconds for result in results.values()) / 60
    verdicts = Counter(row.verdict for result in results.values() for row in result.rows)
    lines = [
        "## Results",
        "",
        f"`make bench` took {minutes:.0f} minutes on {machines}.",
        f"Rows that meet their goal: {verdicts['met']}. At a limit: {verdicts['at the limit']}. "
        f"Short: {verdicts['short']}.",
        "",
        f"![Each row's ratio to its fastest peer]({CHART})",
        "",
        "| job | eventkit | MB | fastest peer | its MB | ratio | goal | limit | verdict |",
        "|---|---:|---:|---|---:|---:|---|---|---|",
    ]
    reasons: dict[str, int] = {}
    for name, result in results.items():
        lines.append(f"| **{name}** |{' |' * 8}")
        for row in result.rows:
            verdict = row.verdict
            if verdict == "short":
                why = row.why or "The cause has not been found."
                verdict = f"**short** ({reasons.setdefault(why, len(reasons) + 1)})"
            lines.append(f"| {' | '.join(_cells(row))} | {verdict} |")
    if reasons:
        lines += ["", "## Why rows fall short", ""]
        lines += [f"{number}. {why}" for why, number in reasons.items()]
    return "\n".join(lines) + "\n"


def _cells(row: Row) -> list[str]:
    peers = [f"{name} {figure(rate)}" for name, rate in row.peers.items()]
    ours, theirs = (
        "" if mb is None else f"{mb:,.0f}" for mb in (row.megabytes, row.peer_megabytes)
    )
    return [
        row.title,
        f"{figure(row.value)} {row.unit}",
        ours,
        peers[0] if peers else ", ".join(row.left_out),
        theirs,
        f"{row.ratio:.1f}x" if row.ratio else "",
        row.target,
        row.share_of_limit,
    ]


def draw(results: dict[str, Result], path: Path) -> None:
    """A line for each benchmark, with a dot for each row that has a peer."""
    import matplotlib
    from matplotlib.figure import Figure

    raced = {name: [row for row in result.rows if row.ratio] for name, result in results.items()}
    raced = {name: rows for name, rows in raced.items() if rows}
    dots = [
        (row, line + offset)
        for line, rows in enumerate(raced.values())
        for row, offset in zip(rows, np.linspace(-0.35, 0.35, len(rows) + 2)[1:-1], strict=True)
    ]
    chart = Figure(figsize=(8, 1.5 + 0.35 * len(raced)), layout="constrained")
    axes = chart.subplots(subplot_kw={"xscale": "log", "xlabel": "times the fastest peer's speed"})
    for verdict, (label, colour, marker) in STYLES.items():
        chosen = np.reshape([(row.ratio, y) for row, y in dots if row.verdict == verdict], (-1, 2))
        axes.scatter(*chosen.T, s=18, color=colour, marker=marker, label=label, zorder=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.axvline(2, color="grey", linewidth=0.8, linestyle="--")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.xaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
    axes.set_yticks(range(len(raced)), [name.replace("_", " ") for name in raced])
    for line in range(0, len(raced), 2):
        axes.axhspan(line - 0.5, line + 0.5, color="0.95", zorder=0)
    axes.set_ylim(max(len(raced), 1) - 0.5, -0.5)
    chart.legend(loc="outside upper right", ncols=3, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": CHART}):
        chart.savefig(path, metadata={"Date": None, "Creator": None})
