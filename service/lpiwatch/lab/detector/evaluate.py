"""The default detector against its targets."""

from pathlib import Path

from lpiwatch.lab.detector.experiments import emitters, quietness, sensitivity
from lpiwatch.lab.detector.experiments import recordings as real
from lpiwatch.lab.detector.experiments.rig import Rig
from lpiwatch.lab.report import Checks, Section, Table
from lpiwatch.lab.trials import Trials

METHOD = """\
Model {version}, at one false alarm an hour and 100 ms dwells unless stated. A radar counts as
found only if a detection has its PRI within 1 %. Seeds and scenarios are separate from those of
training and calibration. Intervals are Wilson's, at 95 %.
"""


def evaluate(
    trials: Trials, *, quick: bool, models_dir: Path | None, recordings: Path | None
) -> list[Section]:
    rig = Rig(models_dir, quick)
    items: list[Checks | Table] = [
        sensitivity.paper_trains(trials, rig),
        sensitivity.continuous_waves(trials, rig),
        sensitivity.single_bursts(trials, rig),
        sensitivity.nist_benchmark(trials, rig),
        sensitivity.coverage(trials, rig),
        emitters.measurements(trials, rig),
        quietness.false_alarms(trials, rig),
        quietness.what_the_lstm_adds(trials, rig),
    ]
    text = METHOD.format(version=rig.detector().version)
    if recordings is None:
        text += "\nNo real recordings were tried: give `--recordings`.\n"
    else:
        items += [
            real.quiet(trials, rig, recordings),
            real.comms(trials, rig, recordings),
            real.repeating(rig, recordings),
        ]
    return [Section("The default detector", text, items)]
