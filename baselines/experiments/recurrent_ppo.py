"""PPO on the vector environment: its settings, the network, the rollouts and the updates."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor, nn

from panda_env._util.jit import Array
from panda_env.agents.inputs import Inputs
from panda_env.agents.learned.places import CELLS_READ, NOTE_SIZE, VALUES_PER_SIDE
from panda_env.baselines.experiments.curriculum import Curriculum
from panda_env.baselines.experiments.resumable_envs import NativeEnvs, WrappedEnvs
from panda_env.baselines.experiments.torch_cpu import LSTM, LinearReLU, Muon, autocast, tuned
from panda_env.engine.rules import COMPASS, CRUMB, WIDTHS
from panda_env.engine.task import Task
from panda_env.mazes.editing import MAX_EDITS
from panda_env.mazes.seeds import FIRST_DRAWN_SEED

Fraction = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Count = Annotated[int, Meta(ge=1, le=2**24)]
Iterations = Annotated[int, Meta(ge=0, le=10**9)]
Units = Annotated[int, Meta(ge=1, le=1024)]
Edits = Annotated[int, Meta(ge=1, le=MAX_EDITS)]


@dataclass(frozen=True)
class Config:
    """The settings, under Stable-Baselines3's names where it has one."""

    learning_rate: Fraction = 0.003  # Adam's
    muon_factor: Weight = 10 / 3  # times that, Muon's, for the matrices of the memory and the head
    weight_decay: Fraction = 0.01  # of those matrices
    warm_up: Iterations = 5  # over which the learning rates and `ent_coef` rise
    anneal_fraction: Fraction = 0.7  # the last part of the budget, in which they fall to 0
    gamma: Fraction = 0.995
    gae_lambda: Fraction = 0.92
    clip_range: Positive = 0.2
    ent_coef: Weight = 0.06
    vf_coef: Weight = 8.0
    max_grad_norm: Positive = 1.0
    n_envs: Count = 1024
    n_steps: Count = 64  # of each environment in a rollout
    batch_size: Count = 4096  # the steps of a minibatch, rounded down to whole sequences
    n_epochs: Count = 1
    memory: Literal["lstm", "gru", "places", "none"] = "lstm"  # places: an LSTM, and notes by cell
    hidden_size: Units = 128  # of the memory, and of the head
    encoder_size: Units = 63  # with the done flag, the LSTM's input fills its SIMD vectors
    validate_every: Iterations = 0  # 0 spaces the validations by what they cost
    # Only a curriculum has these.
    level_score: Literal["return", "max_mc"] = "return"  # how the regret is estimated
    level_buffer_size: Count = 8000
    replay_prob: Fraction = 0.75  # the share of the environments that replay, and are trained on
    temperature: Positive = 4.0  # a lower one favours the highest scores more
    staleness_coef: Fraction = 0.3
    edit_prob: Fraction = 0.8  # of ACCEL's candidates; the others are new levels
    num_edits: Edits = 10

    @property
    def rollout_steps(self) -> int:
        return self.n_envs * self.n_steps

    @property
    def replay_envs(self) -> int:
        return round(self.replay_prob * self.n_envs)


State = tuple[Tensor, ...]  # an LSTM's h and c, a GRU's h, or nothing: each (1, envs, hidden_size)

# The other rewards score an episode by where its time limit finds it, so nothing comes after that.
_BOOTSTRAPPED = ("goal", "steps")
_PROBES = 16
_SHUT = -1000.0  # the weight with which a done flag shuts a gate
_LOGGED = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")


class Network(nn.Module):
    """Actor and critic in one: an encoder, a memory, and a head on the outputs of both."""

    def __init__(self, inputs: Inputs, config: Config) -> None:
        super().__init__()
        features, size = config.encoder_size, config.hidden_size
        has_places = config.memory == "places"
        self.encoder = nn.Linear(inputs.width + has_places * CELLS_READ * NOTE_SIZE, features)
        self.writer = nn.Linear(inputs.width, NOTE_SIZE) if has_places else None
        self.memory: LSTM | nn.GRU | None = None
        if config.memory in ("lstm", "places"):
            self.memory = LSTM(features + 1, size)
        elif config.memory == "gru":  # its bias is an input, so that a done flag can turn it off
            self.memory = nn.GRU(features + 2, size, bias=False)
        self.head = LinearReLU(features + (size if self.memory else 0), size)
        self.outputs = nn.Linear(size, inputs.num_actions + 1)
        with torch.no_grad():
            for name, columns in inputs.columns.items():
                weights = self.encoder.weight[:, columns].normal_(0, 0.5)
                if name in WIDTHS:
                    weights[:, COMPASS:CRUMB] *= 3  # one move changes the compass only a little
                elif name != "pose":  # of which only one input is on
                    weights *= (8 / weights.shape[1]) ** 0.5
            if self.writer:
                self.writer.weight.normal_(0, 0.3)
                self.writer.bias.normal_(0, 0.7)
                self.encoder.weight[:, inputs.width :].normal_(0, 0.15)
            self.outputs.weight *= 0.1
            if isinstance(self.memory, LSTM):  # the second gate keeps the state
                self.memory.get_parameter("bias_hh_l0").zero_()
                self.memory.get_parameter("bias_ih_l0").zero_()[size : 2 * size] = 1
            elif self.memory:
                self.memory.get_parameter("weight_ih_l0")[size : 2 * size, -2] = 1
        self.pin_reset_weights()

    def pin_reset_weights(self) -> None:
        """The memory's last input is the done flag. It shuts every gate, which zeroes the state.

        It is set in the autoreset step between two episodes, so one fused call runs through many.
        """
        if self.memory:
            flag = self.memory.get_parameter("weight_ih_l0").data[:, -1].fill_(_SHUT)
            if isinstance(self.memory, nn.GRU):
                flag[2 * self.memory.hidden_size :] = 0  # the candidate, which is then tanh(0)

    def zero_state(self, envs: int) -> State:
        parts = 2 if isinstance(self.memory, LSTM) else 1 if self.memory else 0
        shape = 1, envs, self.head.out_features
        return tuple(self.head.weight.new_zeros(shape) for _ in range(parts))

    def forward(self, obs: Tensor, dones: Tensor, state: State) -> tuple[Tensor, State]:
        """The logits and the value, float32 `(actions + 1, steps, envs)`, and the next state.

        `obs` is float32 `(steps, envs, width)`, as `ResumableEnvs.rows`, and
        `dones` is bool `(steps, envs)`.
        """
        parts = [features := self.encoder(self._with_notes(obs)).relu()]
        flags = dones[..., None].to(features)
        if isinstance(self.memory, LSTM):
            hidden, state = self.memory([features, flags], state)
            parts.append(hidden)
        elif self.memory:
            joined = torch.cat([features * (1 - flags), 1 - flags, flags], -1)
            hidden, last = self.memory(joined, state[0].to(joined).contiguous())
            parts, state = [features, hidden], (last,)
        return self.outputs(self.head(parts)).permute(2, 0, 1).float().contiguous(), state

    def _with_notes(self, obs: Tensor) -> Tensor:
        """As `places.turned` reads them."""
        if self.writer is None:
            return obs
        width = self.writer.in_features
        found = obs[..., width:].view(*obs.shape[:-1], CELLS_READ, width + 1)
        turns = found[..., -1:].long()
        notes = self.writer(found[..., :-1]).tanh() * (turns >= 0)
        order = torch.arange(NOTE_SIZE, device=obs.device) - VALUES_PER_SIDE * turns
        return torch.cat([obs[..., :width], notes.gather(-1, order % NOTE_SIZE).flatten(-2)], -1)

    def arrays(self) -> dict[str, Array]:
        """A copy of the actor's float32 weights, under the names of a weights file."""
        own = {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}
        arrays = {
            "encoder_weight": own["encoder.weight"],
            "encoder_bias": own["encoder.bias"],
            "head_weight": own["head.weight"],
            "head_bias": own["head.bias"],
            "actions_weight": own["outputs.weight"][:-1],
            "actions_bias": own["outputs.bias"][:-1],
        }
        if self.writer:
            arrays |= {"writer_weight": own["writer.weight"], "writer_bias": own["writer.bias"]}
        if self.memory:
            of_inputs, features = own["memory.weight_ih_l0"], self.encoder.out_features
            arrays["gates_weight"] = np.hstack(
                [of_inputs[:, :features], own["memory.weight_hh_l0"]]
            )
            arrays["gates_bias"] = of_inputs[:, features]
            if isinstance(self.memory, LSTM):
                arrays["gates_bias"] = own["memory.bias_ih_l0"] + own["memory.bias_hh_l0"]
        return arrays


class Batch(NamedTuple):
    """A rollout, or a minibatch of its environments. Fields are `(steps, envs)` unless noted."""

    obs: Tensor  # (steps, envs, inputs)
    dones: Tensor  # the observation is an episode's last, so the action is ignored
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class PPO:
    """Call `learn` for each iteration. The environments always run on the CPU."""

    def __init__(
        self,
        config: Config,
        task: Task,
        seed: int,
        device: str = "cpu",
        curriculum: str | None = None,
    ) -> None:
        self.config, self._device, self.inputs = config, torch.device(device), Inputs.of(task)
        self._bootstraps = task.reward in _BOOTSTRAPPED
        # Returns of hundreds would drown the policy's loss in that of the value.
        self._reward_scale = 2 / task.longest_episode if task.reward == "steps" else 1.0
        if task.task_wrapper:
            self._reward_scale = 2 / max(2, _largest_random_return(task, self.inputs))
        self.rng = np.random.default_rng(seed)
        first_maze = FIRST_DRAWN_SEED + int(self.rng.integers(2**52))
        kind = WrappedEnvs if task.task_wrapper else NativeEnvs
        self.curriculum = Curriculum(curriculum, config, task, self.rng) if curriculum else None
        self._trained = config.replay_envs if curriculum else config.n_envs
        levels = self.curriculum.levels if self.curriculum else None
        has_places = config.memory == "places"
        self.envs = kind(task, self.inputs, config.n_envs, has_places, first_maze, levels)
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            self.network = Network(self.inputs, config).to(self._device)
        self._state = self.network.zero_state(config.n_envs)
        named = dict(self.network.named_parameters())
        inner = [
            named.pop(n) for n in list(named) if n.startswith(("memory.weight", "head.weight"))
        ]
        adam = torch.optim.Adam(named.values(), betas=(0.9, 0.99), fused=self._device.type == "cpu")
        self._optimizers = {
            Muon(inner, config.weight_decay, momentum=0.9): config.muon_factor,
            adam: 1.0,
        }

    @tuned()
    def learn(self, iteration: int, iterations: int) -> tuple[dict[str, float], list[float]]:
        """Collect a rollout and train on it. Returns the logs, and its trials' efficiencies."""
        config = self.config
        rising = (iteration + 1) / max(1, config.warm_up)
        falling = (1 - iteration / iterations) / max(1e-12, config.anneal_fraction)
        frac = min(rising, 1, falling)
        for optimizer, factor in self._optimizers.items():
            optimizer.param_groups[0]["lr"] = frac * config.learning_rate * factor
        first_state = self._state
        with torch.no_grad(), autocast(self._device):
            batch, efficiencies = self._collect_rollout()
        if self.curriculum:
            self.curriculum.note_hardest(iteration + 1)
        logs = []
        for envs in self._minibatches():
            self.network.zero_grad()
            minibatch = Batch(*(field[:, envs] for field in batch))
            with autocast(self._device):
                state = tuple(part[:, envs] for part in first_state)
                loss, logged = self._loss(minibatch, state, frac * config.ent_coef)
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(self.network.parameters(), config.max_grad_norm)
            for optimizer in self._optimizers:
                optimizer.step()
            self.network.pin_reset_weights()
            logs.append(logged)
        *sums, steps = torch.stack(logs).sum(0).tolist()
        means = {name: total / max(1, steps) for name, total in zip(_LOGGED, sums, strict=True)}
        return means | {"learning_rate": frac * config.learning_rate}, efficiencies

    def _collect_rollout(self) -> tuple[Batch, list[float]]:
        config, envs, efficiencies, storage = self.config, self.envs, [], []
        envs.draw_from(self.rng)
        obs = np.empty((config.n_steps + 1, *envs.rows.shape), np.float32)
        obs[0] = envs.rows
        for step, draws in enumerate(self.rng.random((config.n_steps, config.n_envs))):
            done = envs.dones
            output, self._state = self._forward(obs[step], done, self._state)
            action = _sampled(output[:-1], draws)
            if self.curriculum:
                envs.set_levels(self.curriculum.next_levels(done))
            reward, truncated, ended = envs.step(action)
            obs[step + 1] = envs.rows
            reward = (self._reward_scale * reward).astype(np.float32)
            if self.curriculum:
                self.curriculum.record(output[-1], reward, ~done, envs.dones)
            if self._bootstraps and len(cut := np.flatnonzero(truncated)):
                state = tuple(part[:, cut] for part in self._state)  # which the flag would wipe
                value = self._forward(obs[step + 1, cut], np.zeros(len(cut), bool), state)[0][-1]
                reward[cut] += config.gamma * value
            storage.append((done, action, output, reward, envs.dones))
            efficiencies += ended
        self._state = tuple(part.float().contiguous() for part in self._state)  # as it is stored
        fields = (torch.from_numpy(np.stack(field)) for field in zip(*storage, strict=True))
        dones, actions, outputs, rewards, next_dones = fields
        next_value = torch.from_numpy(self._forward(obs[-1], envs.dones, self._state)[0][-1:])
        values = torch.cat([outputs[:, -1], next_value])
        advantages = _gae(rewards, values, next_dones, config) * ~dones
        log_probs = outputs[:, :-1].log_softmax(1).gather(1, actions[:, None])[:, 0]
        returns = advantages + values[:-1]
        trained = advantages[:, : self._trained]
        advantages = (advantages - trained.mean()) / (trained.std(correction=0) + 1e-8)
        batch = torch.from_numpy(obs[:-1]), dones, actions, log_probs, advantages, returns
        return Batch(*(field.to(self._device) for field in batch)), efficiencies

    def _forward(self, obs: Array, dones: Array, state: State) -> tuple[Array, State]:
        """The logits and the value of one step, float32 `(actions + 1, envs)`."""
        inputs = (torch.from_numpy(each[None]).to(self._device) for each in (obs, dones))
        outputs, state = self.network(*inputs, state)
        return outputs[:, 0].cpu().numpy(), state

    def _minibatches(self) -> Iterator[Any]:
        """The environments of each. Their own order is random already, and needs no copy."""
        count, size = self._trained, max(1, self.config.batch_size // self.config.n_steps)
        parts = [slice(first, min(first + size, count)) for first in range(0, count, size)]
        yield from parts
        for _ in range(1, self.config.n_epochs):
            order = torch.from_numpy(self.rng.permutation(count)).to(self._device)
            yield from (order[part] for part in parts)

    def _loss(self, minibatch: Batch, state: State, ent_coef: float) -> tuple[Tensor, Tensor]:
        """Also the sums of `_LOGGED` over the steps that count, and the number of those."""
        obs, dones, actions, old_log_probs, advantages, returns = minibatch
        outputs, clip_range = self.network(obs, dones, state)[0], self.config.clip_range
        log_probs, values = outputs[:-1].log_softmax(0), outputs[-1]
        log_ratio = log_probs.gather(0, actions[None])[0] - old_log_probs
        ratio = log_ratio.exp()
        clipped_ratio = ratio.clamp(1 - clip_range, 1 + clip_range)
        policy_loss = -torch.min(ratio * advantages, clipped_ratio * advantages)
        value_loss = (values - returns) ** 2
        entropy = -(log_probs.exp() * log_probs).sum(0)
        loss = self.config.vf_coef * value_loss + policy_loss - ent_coef * entropy
        with torch.no_grad():
            approx_kl, is_clipped = ratio - 1 - log_ratio, ratio != clipped_ratio
            logged = torch.stack([policy_loss, value_loss, entropy, approx_kl, is_clipped, ~dones])
        return torch.mean(loss * ~dones), (logged * ~dones).sum((1, 2))

    def tensors(self) -> dict[str, Tensor]:
        """With `rng` and the episodes of `envs`, all that `learn` changes."""
        named: dict[str, Tensor] = {f"state.{n}": part for n, part in enumerate(self._state)}
        for name, weight in self.network.named_parameters():
            named[name] = weight.data
            for optimizer in self._optimizers:
                named |= {f"{name}.{k}": v for k, v in optimizer.state.get(weight, {}).items()}
        return named

    def blank_tensors(self) -> Mapping[str, Tensor]:
        """`tensors` to restore into. An optimizer makes its own only in its first step."""
        for weight in self.network.parameters():
            weight.grad = torch.zeros_like(weight)
        for optimizer in self._optimizers:
            optimizer.step()
        return self.tensors()


def _sampled(logits: Array, draws: Array) -> Array:
    """int64 `(envs,)`: an action from the softmax of `logits`, `(actions, envs)`, by draws."""
    sums = list(itertools.accumulate(np.exp(logits - logits.max(0))))
    points = draws * sums.pop()
    return sum((points >= each for each in sums), np.zeros(len(draws), np.int64))


def _largest_random_return(task: Task, inputs: Inputs) -> float:
    """In absolute value, of a few episodes under the task's wrapper, which are always the same."""
    envs = WrappedEnvs(task, inputs, _PROBES, False, FIRST_DRAWN_SEED)
    envs.draw_from(rng := np.random.default_rng(0))
    returns, is_playing = np.zeros(_PROBES), np.ones(_PROBES, bool)
    while is_playing.any():
        returns += envs.step(rng.integers(inputs.num_actions, size=_PROBES))[0] * is_playing
        is_playing &= ~envs.dones
    return float(np.abs(returns).max())


def _gae(rewards: Tensor, values: Tensor, next_dones: Tensor, config: Config) -> Tensor:
    """Generalised advantage estimation over `(steps, envs)`. `values` has one more step."""
    discounts = config.gamma * ~next_dones
    advantages = rewards + discounts * values[1:] - values[:-1]
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += config.gae_lambda * discounts[t] * advantages[t + 1]
    return advantages
