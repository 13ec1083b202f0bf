"""A run's folder: which files it holds, and when a training may write to it."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock

from eventkit.errors import EventkitError
from eventkit.output import remove_partials
from eventkit.store.reading import Store
from vepar.checkpoint import MODEL_NAME, Card, read_card
from vepar.config import LATER_SETTINGS, MACHINE_SETTINGS

LOCK_NAME = ".lock"
PARTIAL_FILES = ".partial-*"


def named_after(store: Store, suffix: str) -> Path:
    """`duke.run` for `duke.store`, in the current folder."""
    return Path(store.path.resolve().name.removesuffix(".store") + suffix)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def model(self) -> Path:
        return self.path / MODEL_NAME

    @property
    def state(self) -> Path:
        """What resuming needs. It is the first file written, and it goes when the run ends."""
        return self.path / "resume.safetensors"

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def curves(self) -> Path:
        return self.path / "curves.png"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def test_scores(self) -> Path:
        return self.path / "test.json"

    @property
    def answers(self) -> Path:
        """The validation and test probabilities, which a study keeps for its tables."""
        return self.path / "answers.safetensors"

    @property
    def started(self) -> bool:
        return self.state.is_file() or (self.model.is_file() and self.config.is_file())

    @property
    def finished(self) -> bool:
        return self.started and not self.state.is_file()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder against other trainings. If none starts in it, nothing is left behind."""
        is_new = not self.path.exists()
        if not (is_new or self.started or self._is_blank()):
            raise EventkitError(f"{self.path} exists and is not a run. Choose another with -o.")
        with ExitStack() as stack:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(self.path / LOCK_NAME, timeout=0))
            except filelock.Timeout:
                raise EventkitError(
                    f"another training is writing {self.path}. Wait, or choose another with -o."
                ) from None
            except OSError as error:
                raise EventkitError(
                    f"{self.path} could not be written: {error.strerror}. Choose another with -o."
                ) from error
            remove_partials(self.path)
            try:
                yield
            finally:
                if is_new and self._is_blank():
                    shutil.rmtree(self.path, ignore_errors=True)

    def _is_blank(self) -> bool:
        return self.path.is_dir() and all(
            entry.name == LOCK_NAME or entry.match(PARTIAL_FILES) for entry in self.path.iterdir()
        )

    def earlier_card(self, wanted: Card) -> Card:
        """The card of the run that is here, which must be the same training as `wanted`."""
        found = read_card(self.model if self.finished else self.state)
        was, now = (c.config.model_dump(exclude=set(MACHINE_SETTINGS)) for c in (found, wanted))
        changed = [key for key in was if was[key] != now[key]]
        if found.store_fingerprint != wanted.store_fingerprint:
            difference, way_on = f"on other data ({', '.join(found.stores)})", ""
        elif changed:
            key = changed[0]
            difference = f"with other settings ({key} was {was[key]} and is now {now[key]})"
            options = [f"--config {self.config}"]
            options += [f"--set {name}=false" for name in LATER_SETTINGS if not was[name]]
            way_on = "" if self.finished else f" To resume it, pass {' '.join(options)}."
        else:
            return found
        raise EventkitError(
            f"{self.path} holds a run {difference}. Choose another name with -o, or replace it "
            f"with --overwrite (Python: overwrite=True).{way_on}"
        )

    def clear(self) -> None:
        """Remove an earlier run's results. The user's own files stay."""
        for file in (self.model, self.test_scores, self.answers, self.metrics, self.curves):
            file.unlink(missing_ok=True)
        self.clear_tensorboard()

    def clear_tensorboard(self) -> None:
        for file in self.tensorboard.glob("events.out.tfevents.*"):
            file.unlink()
