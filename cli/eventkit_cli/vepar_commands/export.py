from pathlib import Path

import click

from eventkit_cli.extras import needs


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Default: model.onnx in the run's folder.",
)
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
def command(run: Path, output: Path | None, overwrite: bool) -> None:
    """Write a trained model as ONNX, and check it against torch.

    The batch size is free. docs/training.md describes the inputs.

    \b
    Example:
      vepar export duke.run -o duke.onnx
    """
    with needs("train,onnx"):
        from vepar.exporting import export_onnx
        from vepar.trained import load

    model = load(run, device="cpu")
    output = output or model.path.with_suffix(".onnx")
    difference = export_onnx(model, output, overwrite=overwrite)
    click.echo(f"Wrote {output}. Its probabilities are within {difference:.0e} of torch's.")
