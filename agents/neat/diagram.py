"""A network as a picture shows it: where its neurons stand, and what they hold."""

import math
from typing import NamedTuple

from panda_env.agents.neat.agent import NeatAgent, network_of
from panda_env.agents.neat.network import ACTION_NAMES, OUTPUTS, Network
from panda_env.agents.neat.policy import NetworkPolicy
from panda_env.engine.sensors import CRUMB_NAMES, SENSOR_NAMES


class Diagram(NamedTuple):
    places: dict[int, tuple[float, float]]  # by key, as shares of the width and the height
    links: list[tuple[int, int, float]]  # source, target and weight
    names: dict[int, str]  # of the inputs and the outputs


def diagram_of(network: Network) -> Diagram:
    links = [
        (source, node.key, weight)
        for node in network.nodes
        for source, weight in node.links
        if weight
    ]
    names = dict(zip(network.input_keys, SENSOR_NAMES + CRUMB_NAMES, strict=False))
    return Diagram(_places(network), links, names | dict(zip(OUTPUTS, ACTION_NAMES, strict=True)))


def activity(agent: NeatAgent) -> dict[int, float]:
    """Each input's and neuron's value after the agent's last action."""
    network = network_of(agent)
    met = (key for node in network.nodes for key in (*dict(node.links), node.key))
    keys = dict.fromkeys((*OUTPUTS, *network.input_keys, *met))  # in the order of `Brains.of`
    assert isinstance(agent._single, NetworkPolicy)
    return dict(zip(keys, agent._single.values(0).tolist(), strict=True))


def _places(network: Network) -> dict[int, tuple[float, float]]:
    """Sensors on the left, actions on the right, and each hidden neuron right of its sources."""
    depths = dict.fromkeys(network.input_keys, 0)
    for node in network.nodes:
        sources = [source for source, _ in node.links]
        depths |= {
            source: 1 for source in sources if source not in depths and source not in OUTPUTS
        }
        if node.key not in OUTPUTS:
            before = (depths.get(source, 0) for source in sources if source != node.key)
            depths[node.key] = 1 + max(before, default=0)
    levels = sorted(set(depths.values()))
    columns = [[key for key in depths if depths[key] == level] for level in levels]
    return {
        key: (number / len(levels), (rank + 0.5 + 0.2 * math.sin(2.5 * number)) / len(column))
        for number, column in enumerate([*columns, list(OUTPUTS)])
        for rank, key in enumerate(column)
    }
