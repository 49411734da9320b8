"""The constants that are built in still give the errors that docs/profile.md states."""

import importlib
import statistics
from pathlib import Path

import pytest


@pytest.mark.full
def test_the_model_meets_the_published_times_and_ranks_their_variants(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "calibration")
    fit = importlib.import_module("fit")
    times = {point: fit.record(point).modelled_ns({}) / 1e3 for point in fit.POINTS}
    errors = [abs(us / point.published_us - 1) for point, us in times.items()]
    assert statistics.median(errors) < 0.1 and max(errors) < 0.5
    pairs = fit.variant_pairs()
    assert len(pairs) == 10
    assert [(str(quick), slow.variant) for quick, slow in pairs if times[quick] >= times[slow]] == []
