"""The next generation: each species' elites, and children of its best by crossover."""

import numpy as np

from panda_env._util.compiled import Array, Record, kernel, lean_kernel, record_type
from panda_env.agents.neat.genetics.draws import below
from panda_env.agents.neat.genetics.genes import cross_link, cross_node
from panda_env.agents.neat.genetics.genomes import Genomes, find_node, link_slice, node_slice
from panda_env.agents.neat.genetics.mutation import mutate
from panda_env.agents.neat.genetics.nursery import Nursery, begin_child, name_child
from panda_env.agents.neat.genetics.set_order import place_in, set_of, union

# One species' part: where its members begin in the ranking, how many of the first are kept and
# how many may breed, and its number of genomes in the next generation.
BROOD = record_type(*((name, np.int64) for name in ("first", "elites", "parents", "count")))


@kernel
def breed(
    nursery: Nursery,
    children: Genomes,
    parents: Genomes,
    fitness: Array,
    ranking: Array,
    broods: Array,
) -> None:
    """`ranking` lists the parents species by species, the fittest first."""
    born = 0
    for brood in broods:
        for number in range(brood.count):
            child = begin_child(children, born)
            born += 1
            if number < brood.elites:
                _keep(nursery, child, parents, ranking[brood.first + number])
                continue
            one = ranking[brood.first + below(nursery.twister, brood.parents)]
            other = ranking[brood.first + below(nursery.twister, brood.parents)]
            if not fitness[one] > fitness[other]:
                one, other = other, one
            name_child(nursery, child)
            _cross(nursery, child, parents, one, other)
            mutate(nursery, child)


@lean_kernel
def _keep(nursery: Nursery, child: Record, parents: Genomes, elite: int) -> None:
    nodes = parents.nodes[node_slice(parents.spans[elite])]
    links = parents.links[link_slice(parents.spans[elite])]
    for at in range(len(nodes)):
        nursery.nodes[child.first_node + at] = nodes[at]
    for at in range(len(links)):
        nursery.links[child.first_link + at] = links[at]
    child.key = parents.spans[elite].key
    child.stop_node += len(nodes)
    child.stop_link += len(links)


@kernel
def _innovations(links: Array) -> Array:
    numbers = np.empty(len(links), np.int64)
    for at in range(len(links)):
        numbers[at] = links[at].innovation
    return set_of(numbers)


@kernel
def _indices(links: Array, innovations: Array) -> Array:
    """For each place of a set of innovations, the index of the link that has it, or -1."""
    indices = np.empty(len(innovations), np.int64)
    for place in range(len(indices)):
        indices[place] = -1
    for at in range(len(links)):
        indices[place_in(innovations, links[at].innovation)] = at
    return indices


@kernel
def _cross(nursery: Nursery, child: Record, parents: Genomes, fitter: int, other: int) -> None:
    """The child has the fitter parent's genes, crossed with those that the other has too."""
    nodes = parents.nodes[node_slice(parents.spans[fitter])]
    links = parents.links[link_slice(parents.spans[fitter])]
    other_nodes = parents.nodes[node_slice(parents.spans[other])]
    other_links = parents.links[link_slice(parents.spans[other])]
    innovations = union(_innovations(links), _innovations(other_links), False)
    ours, theirs = _indices(links, innovations), _indices(other_links, innovations)
    new_nodes, new_links, twister = nursery.nodes, nursery.links, nursery.twister
    for place in range(len(innovations)):
        if ours[place] >= 0:
            new_links[child.stop_link] = links[ours[place]]
            if theirs[place] >= 0:
                cross_link(new_links[child.stop_link], other_links[theirs[place]], twister)
            child.stop_link += 1
    for at in range(len(nodes)):
        new_nodes[child.stop_node], twin = nodes[at], find_node(other_nodes, nodes[at].key)
        if twin >= 0:
            cross_node(new_nodes[child.stop_node], other_nodes[twin], twister)
        child.stop_node += 1
