"""Runs of evolution, and their files."""
