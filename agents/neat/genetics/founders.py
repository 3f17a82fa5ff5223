"""The random genomes that a population starts from."""

from typing import Any

import numpy as np

from panda_env._util.compiled import Array, Record, inline, kernel, lean_kernel
from panda_env.agents.neat.genetics.draws import below
from panda_env.agents.neat.genetics.genomes import Genomes
from panda_env.agents.neat.genetics.nursery import (
    Nursery,
    add_link,
    add_node,
    begin_child,
    name_child,
)


def founder_size(shape: Any) -> tuple[int, int]:
    """The nodes of a founder, and the most links that it can have, by a `genome_config`."""
    inputs, outputs, hidden = shape.num_inputs, shape.num_outputs, shape.num_hidden
    nodes = outputs + hidden
    return nodes, inputs * nodes + hidden * outputs + nodes


@kernel
def found(nursery: Nursery, founders: Genomes) -> None:
    parameters, twister = nursery.parameters, nursery.twister
    ends = np.empty((len(founders.links) // len(founders.spans), 2), np.int64)
    for index in range(len(founders.spans)):
        child = begin_child(founders, index)
        name_child(nursery, child)
        for number in range(parameters.num_outputs + parameters.num_hidden):
            add_node(nursery, child, number >= parameters.num_outputs)
        nodes = nursery.nodes[child.first_node : child.stop_node]
        if parameters.from_one_input:
            source = -1 - below(twister, parameters.num_inputs)
            for at in range(len(nodes) if parameters.to_hidden else parameters.num_outputs):
                add_link(nursery, child, source, nodes[at].key)
            continue
        count = _list_ends(ends, nodes, parameters)
        for last in range(count - 1 if parameters.is_partial else 0, 0, -1):  # `shuffle`
            other = below(twister, last + 1)
            for side in range(2):
                ends[last, side], ends[other, side] = ends[other, side], ends[last, side]
        for at in range(round(count * parameters.fraction)):
            add_link(nursery, child, ends[at, 0], ends[at, 1])


@inline
def _list(ends: Array, count: int, source: int, targets: Array) -> int:
    for at in range(len(targets)):
        ends[count + at, 0], ends[count + at, 1] = source, targets[at].key
    return count + len(targets)


@lean_kernel
def _list_ends(ends: Array, nodes: Array, parameters: Record) -> int:
    """Write the links of a fully connected founder, and count them."""
    outputs, hidden, count = nodes[: parameters.num_outputs], nodes[parameters.num_outputs :], 0
    for sensor in range(parameters.num_inputs):
        count = _list(ends, count, -1 - sensor, hidden)
    for at in range(len(hidden)):
        count = _list(ends, count, hidden[at].key, outputs)
    for sensor in range(parameters.num_inputs if parameters.is_direct or not len(hidden) else 0):
        count = _list(ends, count, -1 - sensor, outputs)
    for at in range(0 if parameters.feed_forward else len(nodes)):
        count = _list(ends, count, nodes[at].key, nodes[at : at + 1])
    return count
