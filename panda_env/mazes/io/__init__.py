"""Readers and writers of arrays, text and pictures. They work on a `Layout`, below `Maze`."""
