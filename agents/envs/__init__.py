"""Batches of episodes on named mazes, as evaluation and the slower paths of training play them."""
