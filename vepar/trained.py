"""A trained model: loading it, scoring it and predicting with it."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eventkit.aliases import Progress
from eventkit.checks import check_choice
from eventkit.cropping.camera import CameraOptions
from eventkit.cropping.tracks import Tracks
from eventkit.errors import EventkitError, counted, warn
from eventkit.model_input import check_sample
from eventkit.model_sources import Gatherer, Input, Pending
from eventkit.pictures import Picture, spread
from eventkit.recording import Recording
from eventkit.store.index import labels_by_name
from eventkit.store.reading import Store
from eventkit.store.sample import Sample
from eventkit.threads import thread_map
from eventkit.viewing.saving import check_picture_name, check_video_name, save_picture
from vepar import checkpoint, evaluation, tables
from vepar.config import Config
from vepar.data import INPUTS, Inputs
from vepar.device import choose_device
from vepar.inference import infer_logits, infer_looks
from vepar.metrics import Scores, score
from vepar.model import Network
from vepar.sheet import attention_sheet, prediction_sheet

SHEET_SAMPLES = 6
NO_LABELS = np.empty(0, np.int8)  # so that samples of different stores share a batch


@dataclass(frozen=True, repr=False)
class Model:
    """The network with all that its checkpoint says about it. It runs in full precision."""

    network: Network
    card: checkpoint.Card
    path: Path

    @property
    def attributes(self) -> list[str]:
        return self.card.attributes

    @property
    def thresholds(self) -> list[float]:
        """For each attribute, the probability above which the model means yes."""
        return self.card.thresholds

    @property
    def config(self) -> Config:
        """The training's settings, less its workers, which suited the machine that it ran on."""
        return self.card.config.changed({"workers": "auto"})

    def __repr__(self) -> str:
        return f"Model({str(self.path)!r}, {len(self.attributes)} attributes)"

    def evaluate(
        self,
        store: Store | Path | str | None = None,
        *,
        split: str = "test",
        ignore: Collection[str] = (),
        inputs: Inputs = "both",
        progress: Progress = lambda done, total: None,
    ) -> Scores:
        """Score a split, or `all`, of a store: by default the one that the model trained on.

        `inputs` withholds a modality: `rgb` blanks the events, `events` removes the RGB, and
        `shuffled` gives each sample another's events.
        """
        check_choice("inputs", inputs, INPUTS)
        if store is None:
            store = evaluation.training_store(self.path, self.card)
        store = store if isinstance(store, Store) else Store(store)
        samples = evaluation.samples_to_score(store, split, self.card)
        labels = evaluation.labels_to_score(samples, self.attributes, ignore)
        check_sample(samples[0], self.card.event_frames)
        self._note_missing_rgb(int((samples.table["n_pictures"] == 0).sum()))
        logits = infer_logits(self.network, samples, self.config, progress, inputs)
        scores = score(logits.sigmoid().numpy(), labels, self.attributes, self.thresholds)
        evaluation.note_one_sided(scores)
        return scores

    def predict(
        self,
        *inputs: Input,
        split: str | None = None,
        stills: bool = False,
        picture: Path | str | None = None,
        attention: Path | str | None = None,
        overwrite: bool = False,
        on_error: Callable[[EventkitError], None] | None = None,
        progress: Progress = lambda done, total: None,
    ) -> pd.DataFrame:
        """Probabilities, with a row for each sample and a column for each attribute.

        An input is a store (only its `split`, if given), a `Sample`, a video, a folder of
        tracklets (or of `stills`), a picture, or a picture and then its recording. Events that
        are missing are simulated as the training store's were. `picture` names a sheet of
        the results to draw, and `attention` a sheet of where each attribute looked. A bad input
        is raised, or else handed to `on_error` and skipped.
        """
        if picture and attention and Path(picture).resolve() == Path(attention).resolve():
            raise EventkitError(f"{picture} is named for both sheets. Give each its own file.")
        for name in filter(None, (picture, attention)):
            check_picture_name(Path(name), overwrite=overwrite)
        gatherer = Gatherer(
            self.card.store_settings,
            self.card.event_frames,
            split,
            stills,
            self.config.rgb_frames > 0,
        )
        pending, size = gatherer.gather(inputs), self.config.pass_size
        done: list[Pending] = []
        without_rgb = 0
        rows = [np.empty((0, len(self.attributes)), np.float32)]
        for start in range(0, len(pending), size):
            batch, samples = pending[start : start + size], []
            for item, made in zip(batch, thread_map(self._make, batch), strict=True):
                if isinstance(made, Sample):
                    done.append(item)
                    without_rgb += not len(made.rgb)
                    samples.append(replace(made, labels=NO_LABELS))
                elif on_error:
                    on_error(made)
                else:
                    raise made
            if samples:
                rows.append(infer_logits(self.network, samples, self.config).sigmoid().numpy())
            progress(start + len(batch), len(pending))
        self._note_missing_rgb(without_rgb)
        ids = pd.Index([item.id for item in done], name="id")
        probabilities = pd.DataFrame(np.concatenate(rows), ids, self.attributes)
        if done and (picture or attention):
            chosen = spread(len(done), SHEET_SAMPLES)
            shown, chances = [self._shown(done[row]) for row in chosen], probabilities.iloc[chosen]
            for path, draw in ((picture, self._results_sheet), (attention, self._attention_sheet)):
                if path:
                    save_picture(Path(path), draw(shown, chances, len(done)), overwrite=overwrite)
        return probabilities

    def predict_tracks(
        self,
        recording: Recording | Path | str,
        boxes: Path | str,
        *,
        every: int = 1,
        video: Path | str | None = None,
        overwrite: bool = False,
        progress: Progress = lambda done, total: None,
        **camera: Any,
    ) -> pd.DataFrame:
        """Probabilities with a row for each track: the mean over its boxes, or `every` so many.

        The boxes are cut as the training store's were. `video` names an MP4 to draw the result
        on. The other keywords are `CameraOptions`'.
        """
        if video:
            check_video_name(Path(video), overwrite=overwrite)
        recording = recording if isinstance(recording, Recording) else Recording(recording)
        settings, frames = self.card.store_settings, self.card.event_frames
        tracks = Tracks(recording, Path(boxes), settings, frames, CameraOptions(**camera), every)
        if skipped := tracks.skipped:
            first = f"{skipped[0].id}: {skipped[0].reason}"
            warn([f"left out {len(skipped):,} of the boxes. The first, {first}"], boxes)
        self._note_missing_rgb(sum(spec.recipe.picture is None for spec in tracks.specs))
        samples, rows, names = tracks.samples(), [], []
        while batch := list(islice(samples, self.config.pass_size)):
            rows.append(infer_logits(self.network, batch, self.config).sigmoid().numpy())
            names += [sample.group for sample in batch]
            progress(len(names), len(tracks.specs))
        each_box = pd.DataFrame(np.concatenate(rows), pd.Index(names, name="id"), self.attributes)
        probabilities = each_box.groupby("id", sort=False).mean()
        if video:
            words = {
                name: tables.surest(row, self.thresholds) for name, row in probabilities.iterrows()
            }
            tracks.draw(Path(video), words, overwrite=overwrite)
        return probabilities

    def _note_missing_rgb(self, samples: int) -> None:
        if samples and self.config.rgb_frames:
            warn(
                [
                    f"the model learnt from RGB pictures. Events take their place in "
                    f"{counted(samples, 'sample')} with none, where it will be less accurate."
                ]
            )

    def _make(self, item: Pending) -> Sample | EventkitError:
        try:
            sample = item.make()
            check_sample(sample, self.card.event_frames)
        except EventkitError as error:
            return error
        return sample

    def _shown(self, item: Pending) -> Sample:
        """The sample made again, with its labels in the order of the model's attributes."""
        with warnings.catch_warnings(action="ignore"):  # its notes have been given once
            sample = item.make()
        [labels] = labels_by_name(sample.labels[None], item.attributes, self.attributes)
        return replace(sample, labels=labels)

    def _results_sheet(self, shown: list[Sample], chances: pd.DataFrame, total: int) -> Picture:
        title = f"Predictions for {len(shown)} of {total:,}"
        return prediction_sheet(shown, chances, np.stack([s.labels for s in shown]), title)

    def _attention_sheet(self, shown: list[Sample], chances: pd.DataFrame, total: int) -> Picture:
        looks = infer_looks(self.network, shown, self.config).numpy()
        present = [tables.present(row, self.thresholds) for _, row in chances.iterrows()]
        title = f"Where the attributes looked, for {len(shown)} of {total:,}"
        return attention_sheet(shown, present, looks, self.attributes, title)


def load(run: Path | str, *, device: str = "auto") -> Model:
    """The model of a run folder, or of its `model.safetensors` alone."""
    path = checkpoint.find_model(run)
    card = checkpoint.read_card(path)
    return Model(checkpoint.load_network(path, card).to(choose_device(device)), card, path)
