"""The two console scripts. Each command is `command` in the module of its name."""

import atexit
import gc
import importlib
import sys
from typing import Any

import click


class Commands(click.Group):
    """Loads a command when it is needed, and turns bad input into one line and exit status 1."""

    def __init__(self, *args: Any, package: str, names: list[str], **kwargs: Any) -> None:
        super().__init__(*args, context_settings={"help_option_names": ["-h", "--help"]}, **kwargs)
        self.package, self.names = package, names

    def list_commands(self, ctx: click.Context) -> list[str]:
        return self.names

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.names:
            return None
        return importlib.import_module(f"{self.package}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        from eventkit_cli.terminal import plain_messages

        # Searching the libraries' objects for garbage, as they load and at exit, takes 0.2 s.
        gc.set_threshold(50_000)
        atexit.register(_skip_last_collection)
        with plain_messages():
            return super().invoke(ctx)


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # its triton would print a page about leaked objects
        gc.freeze()


@click.group(
    cls=Commands,
    package="eventkit_cli.eventkit_commands",
    names=["frame", "simulate", "import", "crop", "convert", "info", "show", "check", "demo"],
)
@click.version_option(package_name="eventkit-vepar")
def eventkit() -> None:
    """Turn event recordings and pedestrian video into HDF5 frame stacks.

    \b
    Example:
      eventkit frame raw.aedat --frames 5
    """


@click.group(
    cls=Commands,
    package="eventkit_cli.vepar_commands",
    names=["train", "eval", "predict", "export", "ablate"],
)
@click.version_option(package_name="eventkit-vepar")
def vepar() -> None:
    """Train and use the PFM-VEPAR pedestrian attribute model.

    \b
    Example:
      vepar train duke.store
    """
