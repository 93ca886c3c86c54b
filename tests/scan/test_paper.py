import numpy as np
import pytest

from lpiwatch.lab.paper_scan import baselines
from lpiwatch.lab.paper_scan.windows import paper_split, readings
from lpiwatch.scan.classifier import load_classifier
from lpiwatch.scan.history import History
from lpiwatch.scan.paper import PERIODS_S, image


def test_the_plot_is_an_unbroken_line_with_a_hole_at_a_gap():
    power = np.linspace(5, 9, 300)
    power[100:150] = np.nan
    plot = image(power)
    assert plot[0, 0] == plot[-1, -1] == 1
    assert not plot[:, 76:110].any()
    assert plot[:70, :72].any(axis=0)[:70].all() and plot[:70].any(axis=1).all()
    np.testing.assert_array_equal(plot, image(1000 * power))


def test_the_data_set_has_the_papers_counts():
    training, test = paper_split(0, 20, 15)
    assert len(test) == 475
    assert (np.bincount(training.classes) + np.bincount(test.classes)).tolist() == [2160, 432, 2160]


@pytest.mark.parametrize("method", [baselines.nac_period_s, baselines.atf_period_s])
def test_a_baseline_finds_the_period_of_even_beams(method):
    power = 1 + 1000 * np.exp(-(((np.arange(1200) % 143 - 70) / 3) ** 2))
    assert method(power, baselines.adaptive_threshold(power)) == pytest.approx(7.15, abs=0.03)
    assert method(power, 2000) is None


def test_the_served_model_waits_for_its_window_and_then_beats_guessing():
    model, rng = load_classifier("paper"), np.random.default_rng(0)

    def label(power):
        return model.classify(History.of(power, np.ones_like(power)), 12).label

    assert label(readings(rng, 10, 0, 30, 14)) == "unknown"
    right = [
        label(readings(rng, period_s, start_deg, 30, 15)) == f"{period_s:g}s"
        for period_s in PERIODS_S
        for start_deg in range(0, 360, 40)
    ]
    assert sum(right) >= 18  # guessing reaches 18 of 27 less than once in 2,000


@pytest.mark.slow
def test_the_shortcut_in_training_equals_the_network():
    torch = pytest.importorskip("torch")
    from lpiwatch.lab.paper_scan.network import from_patch_sets, paper_network, patch_sets

    network, plots = paper_network().eval(), image(paper_split(0, 10, 15)[1].power[:8])
    torch.testing.assert_close(
        from_patch_sets(network, torch.from_numpy(patch_sets(plots))),
        network(torch.from_numpy(plots[:, None])),
    )
