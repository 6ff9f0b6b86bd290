"""Runs the cases, and turns their samples into a table and a chart."""
