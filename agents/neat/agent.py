"""A NEAT network as an agent: its file and its diagram."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from numpy.typing import ArrayLike

from panda_env._util.files import PathLike, write_text
from panda_env._util.formats import convert, parse_json, reading
from panda_env._util.jit import OwnsItsArrays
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
from panda_env.agents.neat.perceptron import perceptron
from panda_env.agents.splits import Learner, check_metadata
from panda_env.engine.rules import CRUMB_NAMES, SENSOR_NAMES, SENSORS, WIDTHS
from panda_env.errors import InputError

FORMAT_VERSION = 2  # which adds crumbs, random ends and given mazes; other files stay at 1
_OBSERVATIONS = {width: name for name, width in WIDTHS.items()}


class NeatAgent(Learner, OwnsItsArrays):
    """Plays the largest output of a feed-forward or recurrent network.

    Make one with `from_genome`, `from_weights` or `load`. `metadata` is saved with it.
    """

    def __init__(self, network: Network, metadata: dict[str, Any] | None = None) -> None:
        self._network, self.metadata = network, dict(metadata or {})
        self.observation = _OBSERVATIONS[network.inputs]
        ours: dict[str, Any] = {"version": 1}
        if network.inputs != SENSORS:
            ours = {"version": 2, "observation": self.observation}
        self.metadata["panda_maze"] = ours | self.metadata.get("panda_maze", {})
        self._compiled = Networks.of([network])

    @classmethod
    def from_genome(cls, genome: Any, config: Any) -> "NeatAgent":
        """With 8 inputs it sees the sensors, and with 11 the crumbs too."""
        inputs = likely_width(config.genome_config.num_inputs)
        return cls(Network.from_genome(genome, config, inputs))

    @classmethod
    def from_weights(cls, weights: ArrayLike, hidden: Sequence[int] = ()) -> "NeatAgent":
        """From one row of `Evaluator.play_weights`. Its length tells sensors from crumbs."""
        return cls(perceptron(weights, hidden))

    @classmethod
    def from_dict(cls, data: Any) -> "NeatAgent":
        """From the parsed JSON of a network file."""
        metadata = convert(data, _File).metadata
        observation = check_metadata(metadata, FORMAT_VERSION)
        return cls(from_export(data, observation), metadata)

    @classmethod
    def load(cls, path: PathLike) -> "NeatAgent":
        """Read a champion, or an export of neat-python's with 8 or 11 inputs and 3 outputs."""
        with reading(Path(path), "network") as text:
            return cls.from_dict(parse_json(text, dict[str, Any]))

    def to_dict(self) -> dict[str, Any]:
        """The network and the metadata, in neat-python's export format."""
        return to_export(self._network, self.metadata)

    def save(self, path: PathLike) -> None:
        """Write `to_dict` as JSON."""
        write_text(path, json.dumps(self.to_dict(), indent=1) + "\n")

    @property
    def network(self) -> Network:
        """The phenotype: its nodes and their connections, in the order of evaluation."""
        return self._network

    def activations(self) -> dict[int, float]:
        """The value of each input and node, by key, after the last call of `act`."""
        if not isinstance(self._single, NetworkPolicy):
            raise InputError("there are no activations yet: call act() first")
        network = self._network
        used = (key for node in network.nodes for key in (*dict(node.connections), node.key))
        keys = dict.fromkeys((*OUTPUTS, *network.input_keys, *used))  # as `Networks.of` orders them
        return dict(zip(keys, self._single.activations(0).tolist(), strict=True))

    def make_policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        """:meta private:"""
        return NetworkPolicy(self._compiled, count)

    def __repr__(self) -> str:
        recurrent, nodes, _ = self._network
        kind = "recurrent" if recurrent else "feed-forward"
        hidden = sum(node.key not in OUTPUTS for node in nodes)
        connections = sum(len(node.connections) for node in nodes)
        return f"NeatAgent({kind}, hidden={hidden}, connections={connections})"


class _File(msgspec.Struct):
    metadata: dict[str, Any] = {}


class Diagram(NamedTuple):
    positions: dict[int, tuple[float, float]]  # by node key, as fractions of the width and height
    connections: list[tuple[int, int, float]]  # source, target and weight
    names: dict[int, str]  # of the inputs and the outputs


def diagram_of(network: Network) -> Diagram:
    connections = [
        (source, node.key, weight)
        for node in network.nodes
        for source, weight in node.connections
        if weight
    ]
    names = dict(zip(network.input_keys, SENSOR_NAMES + CRUMB_NAMES, strict=False))
    names |= zip(OUTPUTS, ACTION_NAMES, strict=True)
    return Diagram(_positions(network), connections, names)


def _positions(network: Network) -> dict[int, tuple[float, float]]:
    """Inputs on the left, outputs on the right, and each hidden node right of its sources."""
    depths = dict.fromkeys(network.input_keys, 0)
    for node in network.nodes:
        sources = [source for source, _ in node.connections]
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
