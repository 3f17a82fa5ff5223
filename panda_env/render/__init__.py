"""Mazes and episodes drawn to arrays, text, windows and videos."""
