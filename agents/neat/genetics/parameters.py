"""The `[DefaultGenome]` section of a neat-python config, as one record for kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from panda_env._util.compiled import Record, record_type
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
