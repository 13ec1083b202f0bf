"""`python -m vepar`, which is how torchrun starts the `vepar` command."""

from importlib.metadata import distribution

if __name__ == "__main__":
    distribution("eventkit-vepar").entry_points["vepar"].load()(prog_name="vepar")
