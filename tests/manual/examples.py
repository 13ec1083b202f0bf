"""Finds the examples in the manual and in each command's help."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

import click

from eventkit_cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = {"eventkit": main.eventkit, "vepar": main.vepar}

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


class Example(NamedTuple):
    language: str  # "sh" for one command, or "python" for a snippet
    text: str


def command_named(program, name):
    return PROGRAMS[program].get_command(click.Context(PROGRAMS[program]), name)


def in_blocks(page):
    """In the page's order. A block of data is marked `text`, `csv` or `toml`."""
    examples = []
    for language, block in _BLOCK.findall(page.read_text(encoding="utf-8")):
        assert language in ("sh", "python", "text", "csv", "toml"), f"{page}: mark {block!r}"
        if language == "python":
            examples.append(Example(language, block))
        elif language == "sh":
            lines = block.replace("\\\n", " ").splitlines()
            examples += [Example("sh", line) for line in lines if shlex.split(line, comments=True)]
    return examples


def in_prose(page):
    """Whole commands in backticks: those that name an input, and have no PLACEHOLDER."""
    text = _BLOCK.sub("", page.read_text(encoding="utf-8"))
    lines = re.findall(r"`((?:eventkit|vepar) [a-z]+ [^-`][^`]*)`", text)
    return [Example("sh", line) for line in lines if not re.search(r"\b[A-Z]{3,}\b", line)]


def in_help():
    """The lines under `Example:`, for each help page."""
    commands = dict(PROGRAMS)
    for program, group in PROGRAMS.items():
        for name in group.list_commands(click.Context(group)):
            commands[f"{program} {name}"] = command_named(program, name)
    found = {}
    for name, command in commands.items():
        shown = re.search(r"Examples?:\n((?: +\S.*\n)+)", command.get_help(click.Context(command)))
        found[name] = (
            [Example("sh", line.strip()) for line in shown[1].splitlines()] if shown else []
        )
    return found
