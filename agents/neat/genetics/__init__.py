"""NEAT on arrays. It draws random numbers in neat-python's order, so a seed gives the same run."""
