from pathlib import Path
from typing import Any

import click

from eventkit.options import ReadOptions, chosen
from eventkit_cli.extras import needs
from eventkit_cli.options import reading_options
from eventkit_cli.processing import camera_options
from eventkit_cli.terminal import error, progress_bar
from eventkit_cli.vepar_commands.options import device_option


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path())
@click.option("--csv", "as_csv", is_flag=True, help="Print every probability as CSV.")
@click.option("--json", "as_json", is_flag=True, help="The same as JSON, one object a line.")
@click.option(
    "--split", type=click.Choice(["train", "val", "test"]), help="Only this part of a store."
)
@click.option("--stills", is_flag=True, help="A folder's pictures are separate, not a tracklet.")
@click.option(
    "--picture",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Draw up to six samples with their surest attributes, as PNG or JPEG.",
)
@click.option(
    "--attention",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Draw where each attribute of those samples looked.",
)
@click.option("--boxes", type=click.Path(path_type=Path), help="Tracks in the recording INPUT.")
@click.option(
    "--every",
    type=click.IntRange(min=1),
    metavar="N",
    default=1,
    help="Take every Nth box of a track.",
)
@click.option(
    "--video",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Draw the tracks and their attributes, as MP4.",
)
@camera_options
@reading_options
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@device_option
def command(
    run: Path,
    inputs: tuple[str, ...],
    as_csv: bool,
    as_json: bool,
    split: str | None,
    stills: bool,
    picture: Path | None,
    attention: Path | None,
    boxes: Path | None,
    every: int,
    video: Path | None,
    camera_files: dict[str, Any],
    reading: ReadOptions,
    overwrite: bool,
    device: str,
) -> None:
    """Name the attributes of people, with probabilities.

    An INPUT is a store, a tracklet folder, a video, a picture, or a picture followed by its
    recording, cropped to one person. Missing events are simulated as they were for training.
    With --boxes, INPUT is one whole recording, and each track gets a line.

    \b
    Examples:
      vepar predict duke.run duke.store --split test --picture sheet.png
      vepar predict duke.run person.jpg person.aedat --json
      vepar predict walk.run walk.aedat4 --boxes boxes.csv --video named.mp4
    """
    if as_csv and as_json:
        raise click.UsageError("Choose --csv or --json, not both.")
    if boxes and (len(inputs) > 1 or split or stills or picture or attention):
        raise click.UsageError(
            "--boxes takes one recording, and no --split, --stills, --picture or --attention."
        )
    if not boxes and (video or every > 1 or camera_files or chosen(reading)):
        raise click.UsageError("--video, --every and the options for a recording need --boxes.")
    with needs("train"):
        from eventkit.recording import Recording
        from vepar import tables
        from vepar.trained import load

    model = load(run, device=device)
    skipped: list[Exception] = []
    with progress_bar("Predicting") as progress:
        if boxes:
            recording = Recording(inputs[0], reading)
            probabilities = model.predict_tracks(
                recording,
                boxes,
                every=every,
                video=video,
                overwrite=overwrite,
                progress=progress,
                **camera_files,
            )
        else:
            probabilities = model.predict(
                *inputs,
                split=split,
                stills=stills,
                picture=picture,
                attention=attention,
                overwrite=overwrite,
                on_error=skipped.append,
                progress=progress,
            )
    if len(probabilities):
        if as_csv or as_json:
            text = (tables.predictions_csv if as_csv else tables.predictions_json)(probabilities)
        else:
            text = tables.predictions_table(probabilities, model.thresholds)
        click.echo(text)
    for message in dict.fromkeys(map(str, skipped)):
        error(message)
    if skipped:
        raise click.exceptions.Exit(1)
