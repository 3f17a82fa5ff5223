"""Mazes read from and written to arrays, texts and pictures."""
