"""From a seed to a maze: generators, their random streams, and banks of many mazes."""
