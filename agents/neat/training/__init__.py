"""Training with NEAT: the config, the training loop, and the files of a run."""
