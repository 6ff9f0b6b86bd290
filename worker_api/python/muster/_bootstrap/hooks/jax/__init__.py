"""Loaded once jax has been imported."""
