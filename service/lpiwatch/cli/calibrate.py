"""`lpiwatch calibrate`: fit the threshold to a site's own noise."""

from pathlib import Path

import click

from lpiwatch.cli.options import setting_options
from lpiwatch.errors import BadInput
from lpiwatch.settings import Settings

SETTINGS = ("rate", "datatype", "channel", "stream_id", "start", "duration", "dwell", "models")
MAX_EXTRAPOLATION = 10  # times the recording's length, before the user is told


@click.command()
@click.argument("captures", nargs=-1, required=True, metavar="CAPTURE...")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="calibration.json",
    show_default=True,
    help="The file to write. Give it to `run` and `detect` as --calibration.",
)
@setting_options(*SETTINGS, "false_alarms_per_hour", "workers")
def command(captures: tuple[str, ...], out: Path, settings: Settings) -> None:
    """Fit the threshold to a recording of your receiver with no radar in it.

    It needs 30 s at least. The file then serves any false-alarm rate, at this sample rate.
    """
    from lpiwatch.cli.progress import progress_bar
    from lpiwatch.detection.calibration import dwell_probability
    from lpiwatch.outputs.files.writing import writing
    from lpiwatch.pipeline.batch import detect_all
    from lpiwatch.pipeline.site import fit_site
    from lpiwatch.pipeline.streams import Input
    from lpiwatch.sources.open import expand

    if settings.detector != "default":
        raise BadInput("only the default detector can be calibrated to a site")
    if out.suffix.lower() != ".json" or not out.parent.is_dir():
        raise BadInput(f"{out}: --out must name a .json file in a folder that exists")
    own = settings.for_detection().model_copy(update={"calibration": None})
    inputs = [Input.named(spec, own) for spec in expand(captures)]
    with progress_bar("scoring dwells", None) as advance:
        fit = fit_site(detect_all(inputs, own), own.dwell, advance)
    site, tail = fit.calibration, fit.calibration.tail
    with writing(out):
        out.write_text(site.model_dump_json(indent=1) + "\n", encoding="utf-8")

    dwell_s = site.samples / site.rate_hz
    allowed = dwell_probability(own.false_alarms_per_hour, dwell_s)
    low, high = tail.interval(allowed)
    click.echo(
        f"{tail.count} dwells ({tail.count * dwell_s:g} s), {fit.busy_dwells} of them above the "
        f"model's own threshold of {fit.usual_threshold:.2f}.\n"
        f"For {own.false_alarms_per_hour:g} false alarm(s) an hour, this site's is "
        f"{tail.threshold(allowed):.2f} (95 % interval: {low:.2f} to {high:.2f})."
    )
    if tail.count * allowed * MAX_EXTRAPOLATION < 1:
        click.echo(
            "The recording is too short to show alarms that rare, so the threshold is "
            f"extrapolated. Record {dwell_s / allowed / MAX_EXTRAPOLATION:g} s or more to be surer."
        )
    click.echo(f"Wrote {out}; use it with --calibration.")
