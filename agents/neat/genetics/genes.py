"""Node and connection genes: their config, initial values, mutation and crossover."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from panda_env._util.jit import Record, inline, lean_kernel, record_type
from panda_env.agents.neat.genetics.cpython_compat import gauss, random_below, random_float
from panda_env.agents.neat.network import ACTIVATIONS, AGGREGATIONS

_AT_RANDOM = -1  # as a default
MAX_OPTIONS = 256
_STAYS_DISABLED = 0.75  # the probability, for a connection that either parent has disabled

_FLOAT_KEYS = (
    *("init_mean", "init_stdev", "min_value", "max_value"),
    *("mutate_rate", "mutate_power", "replace_rate"),
)
_FLOAT_NAMES = ("weight", "bias", "response", "time_constant")
_NUMBERS = (
    *("enabled_mutate_rate", "enabled_rate_to_true_add", "enabled_rate_to_false_add"),
    *("node_add_prob", "node_delete_prob", "conn_add_prob", "conn_delete_prob"),
    *("compatibility_disjoint_coefficient", "compatibility_weight_coefficient"),
)
_COUNTS = ("num_inputs", "num_outputs", "num_hidden")
_FLAGS = ("feed_forward", "single_structural_mutation")

_FLOAT_ATTRIBUTE = record_type(
    *((key, np.float64) for key in _FLOAT_KEYS), ("is_uniform", np.bool_)
)
_FUNCTION_ATTRIBUTE = record_type(
    ("default", np.int64),
    ("mutate_rate", np.float64),
    ("count", np.int64),
    ("options", np.uint8, MAX_OPTIONS),
)
_PARAMETERS = record_type(
    *((name, _FLOAT_ATTRIBUTE) for name in _FLOAT_NAMES),
    *((name, _FUNCTION_ATTRIBUTE) for name in ("activation", "aggregation")),
    *((key, np.float64) for key in _NUMBERS),
    *((key, np.int64) for key in _COUNTS),
    *((key, np.bool_) for key in _FLAGS),
    ("surer", np.bool_),  # `structural_mutation_surer`
    ("enabled_default", np.int64),
    # The rest spells out `initial_connection`.
    ("from_one_input", np.bool_),
    ("to_hidden", np.bool_),
    ("is_direct", np.bool_),
    ("is_partial", np.bool_),
    ("fraction", np.float64),  # of the possible connections
)


def parameters_of(config: Any) -> Record:
    """neat-python's `genome_config`, as a record that kernels can read."""
    enabled, start = str(config.enabled_default).lower(), config.initial_connection
    is_partial = start.startswith("partial")
    values = (
        *(_float_attribute(config, name) for name in _FLOAT_NAMES),
        _function_attribute(config, "activation", ACTIVATIONS),
        _function_attribute(config, "aggregation", AGGREGATIONS),
        *(getattr(config, key) for key in _NUMBERS + _COUNTS),
        *(bool(getattr(config, key)) for key in _FLAGS),
        bool(config.check_structural_mutation_surer()),
        _AT_RANDOM if enabled in ("random", "none") else enabled in ("1", "on", "yes", "true"),
        start.startswith("fs_neat"),
        start == "fs_neat_hidden",
        start.endswith("_direct"),
        is_partial,
        config.connection_fraction if is_partial else float(start != "unconnected"),
    )
    return np.array([values], _PARAMETERS)[0]


@lean_kernel
def init_node(node: Record, parameters: Record, rng: Record) -> None:
    node.bias = _init_float(parameters.bias, rng)
    node.response = _init_float(parameters.response, rng)
    node.activation = _init_function(parameters.activation, rng)
    node.aggregation = _init_function(parameters.aggregation, rng)
    node.time_constant = _init_float(parameters.time_constant, rng)


@lean_kernel
def mutate_node(node: Record, parameters: Record, rng: Record) -> None:
    node.bias = _mutate_float(node.bias, parameters.bias, rng)
    node.response = _mutate_float(node.response, parameters.response, rng)
    node.activation = _mutate_function(node.activation, parameters.activation, rng)
    node.aggregation = _mutate_function(node.aggregation, parameters.aggregation, rng)
    node.time_constant = _mutate_float(node.time_constant, parameters.time_constant, rng)


@lean_kernel
def crossover_node(node: Record, other: Record, rng: Record) -> None:
    """Give `node` each attribute of `other` with probability 0.5."""
    node.bias = node.bias if random_float(rng) > 0.5 else other.bias
    node.response = node.response if random_float(rng) > 0.5 else other.response
    node.activation = node.activation if random_float(rng) > 0.5 else other.activation
    node.aggregation = node.aggregation if random_float(rng) > 0.5 else other.aggregation
    node.time_constant = node.time_constant if random_float(rng) > 0.5 else other.time_constant


@lean_kernel
def init_connection(connection: Record, parameters: Record, rng: Record) -> None:
    connection.weight, default = _init_float(parameters.weight, rng), parameters.enabled_default
    connection.enabled = random_float(rng) < 0.5 if default == _AT_RANDOM else default == 1


@lean_kernel
def mutate_connection(connection: Record, parameters: Record, rng: Record) -> None:
    connection.weight = _mutate_float(connection.weight, parameters.weight, rng)
    rate = parameters.enabled_mutate_rate + (
        parameters.enabled_rate_to_false_add
        if connection.enabled
        else parameters.enabled_rate_to_true_add
    )
    if rate > 0 and random_float(rng) < rate:
        connection.enabled = random_float(rng) < 0.5


@lean_kernel
def crossover_connection(connection: Record, other: Record, rng: Record) -> None:
    both_enabled = connection.enabled and other.enabled
    connection.weight = connection.weight if random_float(rng) > 0.5 else other.weight
    connection.enabled = connection.enabled if random_float(rng) > 0.5 else other.enabled
    if not both_enabled and random_float(rng) < _STAYS_DISABLED:
        connection.enabled = False


@lean_kernel
def _init_float(config: Record, rng: Record) -> float:
    if not config.is_uniform:
        return _clamped(gauss(rng, config.init_mean, config.init_stdev), config)
    low: float = max(config.min_value, config.init_mean - 2 * config.init_stdev)
    high: float = min(config.max_value, config.init_mean + 2 * config.init_stdev)
    return low + (high - low) * random_float(rng)


@lean_kernel
def _mutate_float(value: float, config: Record, rng: Record) -> float:
    draw = random_float(rng)
    if draw < config.mutate_rate:
        return _clamped(value + gauss(rng, 0.0, config.mutate_power), config)
    return _init_float(config, rng) if draw < config.replace_rate + config.mutate_rate else value


@inline
def _clamped(value: float, config: Record) -> float:
    value = config.max_value if value > config.max_value else value
    return config.min_value if value < config.min_value else value


@lean_kernel
def _init_function(function: Record, rng: Record) -> int:
    if function.default == _AT_RANDOM:
        return int(function.options[random_below(rng, function.count)])
    return int(function.default)


@lean_kernel
def _mutate_function(value: int, function: Record, rng: Record) -> int:
    if function.mutate_rate > 0 and random_float(rng) < function.mutate_rate:
        return int(function.options[random_below(rng, function.count)])
    return value


def _float_attribute(config: Any, name: str) -> tuple[Any, ...]:
    is_uniform = getattr(config, f"{name}_init_type").lower() == "uniform"
    return *(getattr(config, f"{name}_{key}") for key in _FLOAT_KEYS), is_uniform


def _function_attribute(config: Any, kind: str, names: Sequence[str]) -> tuple[Any, ...]:
    default = getattr(config, f"{kind}_default")
    options = [names.index(name) for name in getattr(config, f"{kind}_options")]
    return (
        names.index(default) if default in names else _AT_RANDOM,
        getattr(config, f"{kind}_mutate_rate"),
        len(options),
        options + [0] * (MAX_OPTIONS - len(options)),
    )
