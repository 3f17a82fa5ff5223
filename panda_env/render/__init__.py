"""Mazes and pandas drawn to arrays, text, windows and videos."""
