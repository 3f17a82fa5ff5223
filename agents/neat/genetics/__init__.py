"""NEAT on arrays. It makes neat-python's draws in neat-python's order, so a run is the same run."""
