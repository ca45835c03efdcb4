"""Corruptions, metrics, evaluation and reports."""
