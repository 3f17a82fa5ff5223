"""NEAT: networks, their evaluation, and training runs."""
