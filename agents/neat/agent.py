"""A NEAT network as an agent, and its file."""

import json
from pathlib import Path
from typing import Any

from panda_env._util.file_reading import check_version, reading
from panda_env._util.files import PathLike, write_text
from panda_env._util.stored_json import parse_json
from panda_env.agents.base import BatchPolicy
from panda_env.agents.batching import EnvReader
from panda_env.agents.neat.forward_pass import Brains
from panda_env.agents.neat.network import OUTPUTS, Network, likely_width
from panda_env.agents.neat.network_file import from_export, to_export
from panda_env.agents.neat.policy import NetworkPolicy
from panda_env.agents.provenance import Learner, seen_in
from panda_env.engine.sensors import SENSORS, WIDTHS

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
        self._brains = Brains.of([network])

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
