"""How one gene is made, mutated and crossed. Each takes a `twister` and `parameters` as records."""

from panda_env._util.compiled import Record, inline, lean_kernel
from panda_env.agents.neat.genetics.draws import below, chance, gauss
from panda_env.agents.neat.genetics.parameters import AT_RANDOM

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
