"""Turns the drop-ins on for the whole suite, and makes property-based tests repeatable."""

import hypothesis

import tilewright

tilewright.install()

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
