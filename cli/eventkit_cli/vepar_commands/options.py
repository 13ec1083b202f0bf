"""Options that several `vepar` commands take."""

from collections.abc import Callable

import click

ignore_option = click.option(
    "--ignore", metavar="ATTRIBUTE", multiple=True, help="Leave it out of the scores."
)
device_option = click.option(
    "--device", default="auto", show_default=True, help="Such as cpu or cuda:1."
)
_config_option = click.option(
    "--config",
    "configs",
    metavar="PRESET_OR_FILE",
    multiple=True,
    help="tiny or best (for a CPU), best-base or paper (for a GPU), demo (for the drawn figures) "
    "or a TOML file. Later ones win.",
)
_set_option = click.option(
    "--set", "assignments", metavar="KEY=VALUE", multiple=True, help="Change one setting."
)


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    return _config_option(_set_option(command))
