"""The shipped network, its kernel, and the training that makes it."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

from streamdetect.config import Config
from streamdetect.detector import classifier, evidence
from streamdetect.detector.jit import kernel
from tests.detector.common import quickly, seeds

compiled_logit = kernel(classifier.logit)
surprise = kernel(classifier.surprise)


DATA = Path(__file__).parents[3] / "shared" / "data"


def logit(arrays, row):
    return compiled_logit(classifier.assembled(arrays)[()], row)


def test_the_file_is_small_and_holds_no_pickle():
    assert classifier.FILE.stat().st_size < 200_000
    with np.load(classifier.FILE, allow_pickle=False) as arrays:
        assert {arrays[name].dtype for name in arrays} == {np.dtype(np.float32)}


@quickly
@given(seeds)
def test_the_kernel_matches_matrix_products(seed):
    random, network = np.random.default_rng(seed), classifier.shipped()
    values = row = random.uniform(-1, 1, evidence.SIZE).astype(np.float32)
    for layer in ("first", "second"):
        rising, falling = np.split(np.append(values, 1.0) @ network[layer], 2)
        values = np.r_[rising.clip(min=0), falling.clip(max=0)]
    wanted = np.append(values, 1.0) @ network["last"]
    assert logit(network, row) == pytest.approx(wanted, rel=1e-3, abs=1e-2)
    chance = 1 - 2.0 ** -surprise(classifier.assembled(network)[()], row)
    assert chance == pytest.approx((1 + np.tanh(wanted / 2)) / 2, abs=5e-3)


def test_no_weight_lets_more_evidence_lower_the_score():
    network = classifier.shipped()
    for weights in (network["first"][: len(evidence.RISING)], network["second"][:-1], network["last"][:-1]):
        assert weights.min() >= 0 < weights.max()


def test_training_is_seeded_learns_and_exports_what_it_learned():
    pytest.importorskip("torch")
    from training import normal, simulator
    from training.examples import Examples, examples
    from training.network import Recipe, fit

    def drawn(numbers):
        kinds = {normal.noise: 1}
        return Examples.join([examples(simulator.made_up(seed, kinds), Config()) for seed in numbers])

    taught, unseen = drawn(range(60)), drawn(range(60, 90))
    network, again = (fit([taught], Recipe(240, 0.05), seed=1) for _ in range(2))
    logits = network.logits(unseen.evidence)
    np.testing.assert_array_equal(logits, again.logits(unseen.evidence))
    exported = [logit(network.arrays(), row) for row in unseen.evidence[:50]]
    assert exported == pytest.approx(logits[:50], abs=1e-2)
    opened, incidents = unseen.leads(logits)[1] > 0, unseen.targets == 1
    assert 2 * np.sum(opened & incidents) / (opened.sum() + incidents.sum()) > 0.7


@pytest.mark.skipif(not DATA.exists(), reason="needs the labelled sets")
@pytest.mark.parametrize(
    ("name", "least"), [("aiops", 0.68), ("mscloud", 0.58), ("smap", 0.62), ("msl", 0.48)]
)
def test_the_weights_fit_the_features(name, least):
    """After a change to what the classifier sees, this fails until `make model` has run."""
    from benchmarks.quality import ours
    from benchmarks.quality.data import find_sets

    assert ours.quality(find_sets(DATA / name)[name]).f1 >= least
