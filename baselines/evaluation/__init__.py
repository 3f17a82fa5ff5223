"""Scoring agents side by side."""
