import math
import random

import pytest

from ck_matrix.commits.speed import LOOKS, MISS_CHANCE, Ratio, TimingPair, common_noise, ratio_of, student


@pytest.mark.parametrize(("freedom", "exact"), [(5, 6.869), (10, 4.587), (30, 3.646)])
def test_students_quantile_is_close_and_never_too_small(freedom, exact):
    assert exact <= student(freedom, 0.001) <= 1.04 * exact


def verdict_of_noisy_timings(generator, true_ratio):
    """With 1.5% of noise, and one timing in twenty far off. It stops at the first look that settles."""
    samples = []
    for look in LOOKS:
        while len(samples) < look:
            spike = generator.choice([-0.5, 0.5]) if generator.random() < 0.05 else 0
            samples.append(generator.gauss(math.log(true_ratio), 0.015) + spike)
        if (verdict := ratio_of(samples, MISS_CHANCE / len(LOOKS)).verdict(0.02)) != "unsettled":
            break
    return verdict


@pytest.mark.parametrize(("true_ratio", "expected"), [(1, "same"), (1.05, "slower"), (0.95, "faster")])
def test_stopping_early_gives_the_right_verdict(true_ratio, expected):
    generator = random.Random(1)
    verdicts = [verdict_of_noisy_timings(generator, true_ratio) for _ in range(300)]
    assert verdicts.count(expected) >= 297


def test_a_step_of_the_last_printed_digit_is_no_slowdown():
    timing = TimingPair("latency_ms", 0.03, 0.04)
    assert ratio_of([timing.sample] * 8, 0.05, timing.rounding).verdict(0.02) == "unsettled"


def test_less_throughput_is_slower():
    assert Ratio.around(TimingPair("tflops", 100, 50).sample, 0).value == pytest.approx(2)


def test_series_that_really_changed_are_not_taken_for_noise():
    generator = random.Random(2)
    samples = [generator.gauss(2 * (number % 2), 0.01) for number in range(100)]
    assert common_noise(samples) < 0.03
