import dataclasses

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lpiwatch.errors import BadInput
from lpiwatch.lab.scan import sweeps
from lpiwatch.lab.scan.cases import CASES, right_labels
from lpiwatch.lab.scan.examples import Site
from lpiwatch.lab.scan.histories import Scenario, trace
from lpiwatch.lab.trials import Trials
from lpiwatch.scan.answer import Answer
from lpiwatch.scan.classifier import Labelling, load_classifier
from lpiwatch.scan.history import History
from lpiwatch.scan.periods import UNKNOWN_OUTPUT
from lpiwatch.sim.antenna import Antenna


@pytest.fixture(scope="module")
def classifier():
    return load_classifier()


def history_of(period_s, own_period_s, length_s, snr_db=20, **pattern):
    radar = Antenna(period_s=period_s, start_deg=100 if period_s else 0, **pattern)
    own = Antenna(period_s=own_period_s, start_deg=50, pattern="receiver")
    return trace(Scenario(radar, own, snr_db, seed=1), 0, length_s).history(length_s)


@pytest.mark.parametrize("own_period_s", [None, 12, 7.3])
@pytest.mark.parametrize("period_s", [2, 4.7, 10, 12, 15, 23.3])
@pytest.mark.parametrize("pattern", [{}, {"beamwidth_deg": 2, "sidelobe_db": -25}])
def test_any_period_is_measured(classifier, period_s, own_period_s, pattern):
    answer = classifier.classify(history_of(period_s, own_period_s, 60, **pattern), own_period_s)
    assert answer.label in right_labels(period_s)
    assert answer.period_s == pytest.approx(period_s, rel=0.01)
    assert 0 < answer.period_error_s < 0.01 * period_s
    assert answer.confidence == answer.probabilities[answer.label]
    assert sum(answer.probabilities.values()) == pytest.approx(1)
    assert Answer(**msgpack.unpackb(msgpack.packb(dataclasses.asdict(answer)))) == answer


@pytest.mark.parametrize("own_period_s", [None, 4, 10, 12, 15, 25])
@pytest.mark.parametrize("snr_db", [0, 40])
def test_our_own_turning_is_not_the_radars(classifier, own_period_s, snr_db):
    answer = classifier.classify(history_of(None, own_period_s, 30, snr_db), own_period_s)
    assert (answer.label, answer.period_s) == ("steady", None)


def test_gaps_that_repeat_are_not_a_period(classifier):
    history = history_of(None, None, 60)
    for cells in (history.power_db, history.floor_db):
        cells[np.arange(1200) % 200 >= 160] = np.nan
    assert classifier.classify(history, None).label == "steady"


@pytest.mark.parametrize("length_s", [4, 20, 60])
def test_one_flash_gives_no_period(classifier, length_s):
    power = np.random.default_rng(0).normal(1, 0.1, length_s * 20)
    power[:2] = 30
    answer = classifier.classify(History.of(power, np.ones_like(power)), 12)
    assert answer.label in {"unknown", "other"}
    assert answer.period_s is None


@pytest.mark.parametrize("power", [np.nan, 0.0, 1e30])
def test_a_degenerate_history_gets_an_answer(classifier, power):
    answer = classifier.classify(History.of(np.full(600, power), np.zeros(600)), 0.001)
    assert answer.period_s is None
    assert sum(answer.probabilities.values()) == pytest.approx(1)


@given(
    st.lists(
        st.tuples(st.integers(215, 300) | st.integers(0, UNKNOWN_OUTPUT), st.floats(0.01, 1)),
        min_size=1,
        max_size=6,
    )
)
def test_label_and_period_agree_whatever_the_posterior(spikes):
    posterior = np.full(UNKNOWN_OUTPUT + 1, 1e-12)
    for output, weight in spikes:
        posterior[output] += weight
    answer = Labelling([10, 12, 15]).answer(posterior / posterior.sum())
    if answer.label in {"steady", "unknown"}:
        assert answer.period_s is None
    elif answer.label != "other" or answer.period_s is not None:
        assert answer.label in right_labels(answer.period_s)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.work)
def test_the_shipped_model_is_near_each_target(case):
    outcomes = [
        outcome
        for part in range(3)
        for outcome in Trials("test").run(
            f"{case.work} {part}", sweeps.case_trial, 20, case, part, False, None
        )
        if outcome
    ]
    # At the lowest target of 95 %, more than 9 misses in 60 have odds under 1 in 1,000.
    assert sum(not case.score(o.answer, o.period_s) for o in outcomes) <= 9


@pytest.mark.parametrize("periods_s", [(), (1.0,), (10.0, 10.1), (float("nan"),)])
def test_labels_that_cannot_be_learnt_are_refused(periods_s):
    with pytest.raises(BadInput, match="scan periods must"):
        Site(periods_s)


@pytest.mark.slow
def test_a_model_trained_for_other_periods_uses_them_as_labels(tmp_path):
    pytest.importorskip("torch")
    from lpiwatch.lab.scan.train import train

    train(tmp_path, quick=True, periods_s=(4, 6.5), beamwidth_deg=3, own_period_s=9)
    own = load_classifier(models_dir=tmp_path)
    assert own.labels == ("4s", "6.5s", "other", "steady", "unknown")
    for period_s, label in [(4, "4s"), (6.5, "6.5s"), (10, "other")]:
        assert own.classify(history_of(period_s, 9, 45, beamwidth_deg=3), 9).label == label
