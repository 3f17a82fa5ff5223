"""A NEAT network as an agent: its file and its diagram."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from panda_env._util.files import PathLike, write_text
from panda_env._util.formats import check_version, reading
from panda_env._util.stored_json import parse_json
from panda_env.agents.base import BatchPolicy
from panda_env.agents.batching import EnvReader
from panda_env.agents.neat.forward import NetworkPolicy, Networks
from panda_env.agents.neat.network import (
    ACTION_NAMES,
    OUTPUTS,
    Network,
    from_export,
    likely_width,
    to_export,
)
from panda_env.agents.splits import Learner, seen_in
from panda_env.engine.rules import CRUMB_NAMES, SENSOR_NAMES, SENSORS, WIDTHS

FORMAT_VERSION = 2  # which adds crumbs, random ends and given mazes; other files stay at 1
_OBSERVATIONS = {width: name for name, width in WIDTHS.items()}


class NeatAgent(Learner):
    """Plays the largest output of a feed-forward or recurrent network.

    Make one with `from_genome` or `load`. `metadata` is saved with it.
    """

    def __init__(self, network: Network, metadata: dict[str, Any] | None = None) -> None:
        self._network, self.metadata = network, dict(metadata or {})
        self.observation = _OBSERVATIONS[network.inputs]
        ours: dict[str, Any] = {"version": 1}
        if network.inputs != SENSORS:
            ours = {"version": 2, "observation": self.observation}
        self.metadata["panda_maze"] = ours | self.metadata.get("panda_maze", {})
        self._brains = Networks.of([network])

    @classmethod
    def from_genome(cls, genome: Any, config: Any) -> "NeatAgent":
        """With 8 inputs it sees the sensors, and with 11 the crumbs too."""
        inputs = likely_width(config.genome_config.num_inputs)
        return cls(Network.from_genome(genome, config, inputs))

    @classmethod
    def load(cls, path: PathLike) -> "NeatAgent":
        """Read a champion, or an export of neat-python's with 8 or 11 inputs and 3 outputs."""
        with reading(Path(path), "network") as text:
            return from_data(parse_json(text), cls)

    def save(self, path: PathLike) -> None:
        write_text(path, json.dumps(to_data(self), indent=1) + "\n")

    def __repr__(self) -> str:
        recurrent, nodes, _ = self._network
        kind = "recurrent" if recurrent else "feed-forward"
        hidden = sum(node.key not in OUTPUTS for node in nodes)
        return f"NeatAgent({kind}, hidden={hidden}, links={sum(len(node.links) for node in nodes)})"

    def _policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return NetworkPolicy(self._brains, count)


def network_of(agent: NeatAgent) -> Network:
    return agent._network


def to_data(agent: NeatAgent) -> dict[str, Any]:
    """What the agent's file holds."""
    return to_export(agent._network, agent.metadata)


def from_data(data: Any, kind: type[NeatAgent] = NeatAgent) -> NeatAgent:
    agent = kind(from_export(data), data.get("metadata"))
    check_version(agent.metadata["panda_maze"]["version"], FORMAT_VERSION)
    seen_in(agent.metadata["panda_maze"])  # fail now if that part is damaged
    return agent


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
    keys = dict.fromkeys((*OUTPUTS, *network.input_keys, *met))  # in the order of `Networks.of`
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
