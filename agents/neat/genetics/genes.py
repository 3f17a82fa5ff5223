"""Node and connection genes: their config, initial values, mutation and crossover."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from panda_env._util.jit import Record, inline, lean_kernel, record_type
from panda_env.agents.neat.genetics.cpython_compat import below, chance, gauss
from panda_env.agents.neat.network import ACTIVATIONS, AGGREGATIONS

AT_RANDOM = -1  # as a default
MAX_OPTIONS = 256

_REAL_KEYS = (
    *("init_mean", "init_stdev", "min_value", "max_value"),
    *("mutate_rate", "mutate_power", "replace_rate"),
)
_REALS = ("weight", "bias", "response", "time_constant")
_NUMBERS = (
    *("enabled_mutate_rate", "enabled_rate_to_true_add", "enabled_rate_to_false_add"),
    *("node_add_prob", "node_delete_prob", "conn_add_prob", "conn_delete_prob"),
    *("compatibility_disjoint_coefficient", "compatibility_weight_coefficient"),
)
_COUNTS = ("num_inputs", "num_outputs", "num_hidden")
_FLAGS = ("feed_forward", "single_structural_mutation")

_REAL = record_type(*((key, np.float64) for key in _REAL_KEYS), ("is_uniform", np.bool_))
_FUNCTION = record_type(
    ("default", np.int64),
    ("mutate_rate", np.float64),
    ("count", np.int64),
    ("options", np.uint8, MAX_OPTIONS),
)
_PARAMETERS = record_type(
    *((name, _REAL) for name in _REALS),
    *((name, _FUNCTION) for name in ("activation", "aggregation")),
    *((key, np.float64) for key in _NUMBERS),
    *((key, np.int64) for key in _COUNTS),
    *((key, np.bool_) for key in _FLAGS),
    ("surer", np.bool_),  # a structural mutation that cannot happen does the next best thing
    ("enabled_default", np.int64),
    # The rest spells out `initial_connection`.
    ("from_one_input", np.bool_),
    ("to_hidden", np.bool_),
    ("is_direct", np.bool_),
    ("is_partial", np.bool_),
    ("fraction", np.float64),  # of the possible links
)


def parameters_of(config: Any) -> Record:
    """`config` is neat-python's `genome_config`."""
    enabled, start = str(config.enabled_default).lower(), config.initial_connection
    is_partial = start.startswith("partial")
    values = (
        *(_real(config, name) for name in _REALS),
        _function(config, "activation", ACTIVATIONS),
        _function(config, "aggregation", AGGREGATIONS),
        *(getattr(config, key) for key in _NUMBERS + _COUNTS),
        *(bool(getattr(config, key)) for key in _FLAGS),
        bool(config.check_structural_mutation_surer()),
        AT_RANDOM if enabled in ("random", "none") else enabled in ("1", "on", "yes", "true"),
        start.startswith("fs_neat"),
        start == "fs_neat_hidden",
        start.endswith("_direct"),
        is_partial,
        config.connection_fraction if is_partial else float(start != "unconnected"),
    )
    return np.array([values], _PARAMETERS)[0]


def _real(config: Any, name: str) -> tuple[Any, ...]:
    is_uniform = getattr(config, f"{name}_init_type").lower() == "uniform"
    return *(getattr(config, f"{name}_{key}") for key in _REAL_KEYS), is_uniform


def _function(config: Any, kind: str, names: Sequence[str]) -> tuple[Any, ...]:
    default = getattr(config, f"{kind}_default")
    options = [names.index(name) for name in getattr(config, f"{kind}_options")]
    return (
        names.index(default) if default in names else AT_RANDOM,
        getattr(config, f"{kind}_mutate_rate"),
        len(options),
        options + [0] * (MAX_OPTIONS - len(options)),
    )


_STAYS_DISABLED = 0.75  # the chance for a link that either parent has disabled


@inline
def _clamped(value: float, real: Record) -> float:
    value = real.max_value if value > real.max_value else value
    return real.min_value if value < real.min_value else value


@lean_kernel
def _new_real(real: Record, twister: Record) -> float:
    if not real.is_uniform:
        return _clamped(gauss(twister, real.init_mean, real.init_stdev), real)
    low: float = max(real.min_value, real.init_mean - 2 * real.init_stdev)
    high: float = min(real.max_value, real.init_mean + 2 * real.init_stdev)
    return low + (high - low) * chance(twister)


@lean_kernel
def _mutated_real(value: float, real: Record, twister: Record) -> float:
    draw = chance(twister)
    if draw < real.mutate_rate:
        return _clamped(value + gauss(twister, 0.0, real.mutate_power), real)
    return _new_real(real, twister) if draw < real.replace_rate + real.mutate_rate else value


@lean_kernel
def _new_function(function: Record, twister: Record) -> int:
    if function.default == AT_RANDOM:
        return int(function.options[below(twister, function.count)])
    return int(function.default)


@lean_kernel
def _mutated_function(value: int, function: Record, twister: Record) -> int:
    if function.mutate_rate > 0 and chance(twister) < function.mutate_rate:
        return int(function.options[below(twister, function.count)])
    return value


@lean_kernel
def draw_node(node: Record, parameters: Record, twister: Record) -> None:
    node.bias = _new_real(parameters.bias, twister)
    node.response = _new_real(parameters.response, twister)
    node.activation = _new_function(parameters.activation, twister)
    node.aggregation = _new_function(parameters.aggregation, twister)
    node.time_constant = _new_real(parameters.time_constant, twister)


@lean_kernel
def mutate_node(node: Record, parameters: Record, twister: Record) -> None:
    node.bias = _mutated_real(node.bias, parameters.bias, twister)
    node.response = _mutated_real(node.response, parameters.response, twister)
    node.activation = _mutated_function(node.activation, parameters.activation, twister)
    node.aggregation = _mutated_function(node.aggregation, parameters.aggregation, twister)
    node.time_constant = _mutated_real(node.time_constant, parameters.time_constant, twister)


@lean_kernel
def cross_node(node: Record, twin: Record, twister: Record) -> None:
    """Give `node` each attribute of `twin` with even odds."""
    node.bias = node.bias if chance(twister) > 0.5 else twin.bias
    node.response = node.response if chance(twister) > 0.5 else twin.response
    node.activation = node.activation if chance(twister) > 0.5 else twin.activation
    node.aggregation = node.aggregation if chance(twister) > 0.5 else twin.aggregation
    node.time_constant = node.time_constant if chance(twister) > 0.5 else twin.time_constant


@lean_kernel
def draw_link(link: Record, parameters: Record, twister: Record) -> None:
    link.weight, default = _new_real(parameters.weight, twister), parameters.enabled_default
    link.enabled = chance(twister) < 0.5 if default == AT_RANDOM else default == 1


@lean_kernel
def mutate_link(link: Record, parameters: Record, twister: Record) -> None:
    link.weight = _mutated_real(link.weight, parameters.weight, twister)
    rate = parameters.enabled_mutate_rate + (
        parameters.enabled_rate_to_false_add
        if link.enabled
        else parameters.enabled_rate_to_true_add
    )
    if rate > 0 and chance(twister) < rate:
        link.enabled = chance(twister) < 0.5


@lean_kernel
def cross_link(link: Record, twin: Record, twister: Record) -> None:
    both_enabled = link.enabled and twin.enabled
    link.weight = link.weight if chance(twister) > 0.5 else twin.weight
    link.enabled = link.enabled if chance(twister) > 0.5 else twin.enabled
    if not both_enabled and chance(twister) < _STAYS_DISABLED:
        link.enabled = False
