"""Mazes: their layout, generators, shortest paths and files."""
