"""Helpers for the tests that drive the built program."""
