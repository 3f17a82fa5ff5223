"""From a seed to a maze: generators, their random number streams, and banks of many mazes."""
