"""neat-python's genome with its per-gene work written out for links.

Once evaluation is compiled, most of a generation goes on generic attribute code. These overrides
make the same random draws in the same order, so a run is exactly the one neat-python would make.
"""

from random import gauss, random
from typing import Any

import neat
from neat.genes import DefaultConnectionGene

_WEIGHT, _ENABLED = DefaultConnectionGene._gene_attributes


class QuickLink(DefaultConnectionGene):  # type: ignore[misc]
    weight: float
    enabled: bool

    def mutate(self, config: Any) -> None:
        draw = random()
        if draw < config.weight_mutate_rate:
            weight = self.weight + gauss(0.0, config.weight_mutate_power)
            low, high = config.weight_min_value, config.weight_max_value
            self.weight = low if weight < low else high if weight > high else weight
        elif draw < config.weight_replace_rate + config.weight_mutate_rate:
            self.weight = _WEIGHT.init_value(config)
        extra = (
            config.enabled_rate_to_false_add if self.enabled else config.enabled_rate_to_true_add
        )
        rate = config.enabled_mutate_rate + extra
        if rate > 0 and random() < rate:
            self.enabled = random() < 0.5


class QuickGenome(neat.DefaultGenome):  # type: ignore[misc]
    def configure_crossover(self, genome1: Any, genome2: Any, config: Any) -> None:
        # All links come from the fitter parent, so unlike neat-python this looks for no cycles.
        fitter, other = (
            (genome1, genome2) if genome1.fitness > genome2.fitness else (genome2, genome1)
        )
        ours = {link.innovation: link for link in fitter.connections.values()}
        theirs = {link.innovation: link for link in other.connections.values()}
        for innovation in set(ours.keys()) | set(theirs.keys()):
            if (link := ours.get(innovation)) is None:
                continue
            weight, enabled = link.weight, link.enabled
            if (twin := theirs.get(innovation)) is not None:
                weight = weight if random() > 0.5 else twin.weight
                enabled = enabled if random() > 0.5 else twin.enabled
                if not (link.enabled and twin.enabled) and random() < 0.75:
                    enabled = False
            child = self.connections[link.key] = object.__new__(QuickLink)
            child.key, child.innovation = link.key, innovation
            child.weight, child.enabled = weight, enabled
        for key, node in fitter.nodes.items():
            self.nodes[key] = (
                node.crossover(other.nodes[key]) if key in other.nodes else node.copy()
            )


def speed_up(config: Any) -> None:
    config.genome_type = QuickGenome
    config.genome_config.connection_gene_type = QuickLink
