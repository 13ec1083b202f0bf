"""The manual names only what exists."""

import re

import pytest

import eventkit as ek
from tests.manual.examples import PAGES, command_named


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_names_and_options_exist(page):
    text = page.read_text(encoding="utf-8")
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert [name for name in re.findall(r"\bek\.(\w+)", text) if not hasattr(ek, name)] == []
    for program, name, rest in re.findall(
        r"(?m)(?:^|`)(eventkit|vepar) ([a-z]+)\b([^`\n#]*)", text
    ):
        if command := command_named(program, name):
            known = {
                flag for option in command.params for flag in option.opts + option.secondary_opts
            }
            assert set(re.findall(r"--[a-z-]+", rest)) <= known, f"{program} {name}{rest}"
