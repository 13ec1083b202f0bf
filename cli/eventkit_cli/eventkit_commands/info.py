import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from eventkit.errors import EventkitError
from eventkit.options import ReadOptions
from eventkit.units import format_duration
from eventkit_cli import terminal
from eventkit_cli.options import reading_options
from eventkit_cli.processing import removed_line


@click.command("info")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def command(paths: tuple[Path, ...], reading: ReadOptions, as_json: bool) -> None:
    """Describe recordings, folders of them, frame files and stores.

    \b
    Examples:
      eventkit info raw.aedat
      eventkit info recordings/ duke.store --json
    """
    from eventkit.finding import find_recordings
    from eventkit.store.plan import is_store

    failed = False
    for given in paths:
        for path in [given] if is_store(given) else [f.path for f in find_recordings([given])]:
            try:
                facts = {"path": str(path), **_describe(path, reading)}
            except EventkitError as error:
                terminal.error(error)
                failed = True
            else:
                terminal.result(json.dumps(facts) if as_json else _text(facts))
    if failed:
        raise SystemExit(1)


def _describe(path: Path, reading: ReadOptions) -> dict[str, Any]:
    import eventkit as ek
    from eventkit.store.frame_file import describe_frame_file, is_frame_file

    if path.is_dir():
        return ek.Store(path).describe()
    if is_frame_file(path):
        return describe_frame_file(path)
    return asdict(ek.Recording(path, reading).summary())


def _text(facts: dict[str, Any]) -> str:
    rows = [("format", facts["format"])]
    if "width" in facts:
        rows.append(("size", f"{facts['width']} x {facts['height']}"))
    if "samples" in facts:
        splits = ", ".join(f"{name} {n:,}" for name, n in facts["splits"].items())
        rows.append(("samples", f"{facts['samples']:,} ({splits})"))
    if "n_events" in facts:
        on = f" ({facts['n_on']:,} ON)" if "n_on" in facts else ""
        rows.append(("events", f"{facts['n_events']:,}{on}"))
    for key in ("n_frames", "n_images", "groups", "skipped"):
        if facts.get(key):
            rows.append((key.removeprefix("n_"), f"{facts[key]:,}"))
    for first, last in (("t_first_us", "t_last_us"), ("start_us", "end_us")):
        if facts.get(first) is not None:
            duration = format_duration(facts[last] - facts[first])
            rows.append(("time", f"{duration}, from {facts[first]} to {facts[last]} us"))
    if facts.get("removed"):
        rows.append(("removed", removed_line(facts["removed"])))
    if facts.get("source"):
        rows.append(("source", facts["source"]))
    settings = [f"{key} = {json.dumps(value)}" for key, value in facts.get("settings", {}).items()]
    ratios = [
        f"{'unknown' if ratio is None else f'{ratio:.1%}':>7}  {name}"
        for name, ratio in facts.get("attributes", {}).items()
    ]
    for title, lines in (
        ("settings", settings),
        ("positive", ratios),
        ("note", facts.get("notes")),
    ):
        rows += [("" if i else title, line) for i, line in enumerate(lines or [])]
    return "\n".join([facts["path"], *(f"  {title:<9}{text}" for title, text in rows)])
