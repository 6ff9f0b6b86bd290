"""Loaded once torch has been imported."""
