"""Recurrent PPO on the vector environment: the network, the rollouts and the updates."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from panda_env._util.jit import Array
from panda_env.baselines.experiments.torch_cpu import (
    LSTM,
    LinearReLU,
    LstmState,
    Muon,
    autocast,
    tuned,
)
from panda_env.engine.rules import COMPASS, CRUMB
from panda_env.mazes.seeds import FIRST_DRAWN_SEED
from panda_env.vector import PandaMazeVectorEnv

NUM_ENVS, _NUM_STEPS = 1024, 64  # of a rollout
BATCH_SIZE = NUM_ENVS * _NUM_STEPS
_ENVS_PER_MINIBATCH = 64
_ENCODER_SIZE, _LSTM_SIZE, _HEAD_SIZE = 63, 128, 128
_GAMMA, _GAE_LAMBDA, _CLIP_COEF = 0.995, 0.92, 0.2
_VF_COEF, _ENT_COEF, _MAX_GRAD_NORM = 8.0, 0.06, 1.0
_ADAM_LR, _MUON_LR, _WEIGHT_DECAY = 0.003, 0.01, 0.01
# The learning rates and the entropy coefficient warm up, hold, and then anneal to 0.
_WARMUP_ITERATIONS, _ANNEAL_FRACTION = 5, 0.7
_RESET_WEIGHT = -1000.0


class Network(nn.Module):
    """Actor and critic in one: an encoder, an LSTM, and a head on the outputs of both."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.encoder = nn.Linear(inputs, _ENCODER_SIZE)
        self.lstm = LSTM(_ENCODER_SIZE + 1, _LSTM_SIZE)
        self.head = LinearReLU(_ENCODER_SIZE + _LSTM_SIZE, _HEAD_SIZE)
        self.outputs = nn.Linear(_HEAD_SIZE, 4)
        with torch.no_grad():
            # One move changes the compass only a little.
            self.encoder.weight.normal_(0, 0.5)[:, COMPASS:CRUMB] *= 3
            self.outputs.weight *= 0.1
            self.lstm.get_parameter("bias_hh_l0").zero_()
            forget_gate = slice(_LSTM_SIZE, 2 * _LSTM_SIZE)
            self.lstm.get_parameter("bias_ih_l0").zero_()[forget_gate] = 1
        self.pin_reset_weights()

    def pin_reset_weights(self) -> None:
        """The LSTM's last input is the done flag. It closes every gate, which zeroes the state.

        It is set in the autoreset step between two episodes, so one fused call runs through many.
        """
        self.lstm.get_parameter("weight_ih_l0").data[:, -1] = _RESET_WEIGHT

    def forward(
        self, obs: Tensor, dones: Tensor, lstm_state: LstmState
    ) -> tuple[Tensor, LstmState]:
        """The three logits and the value, float32 `(4, steps, envs)`, and the next state.

        `obs` is float32 `(steps, envs, inputs)`, and `dones` is bool `(steps, envs)`.
        """
        features = self.encoder(obs).relu()
        hidden, lstm_state = self.lstm([features, dones[..., None].to(features)], lstm_state)
        outputs = self.outputs(self.head([features, hidden]))
        return outputs.permute(2, 0, 1).float().contiguous(), lstm_state

    def arrays(self) -> dict[str, Array]:
        """The actor's float32 weights, under the names of a weights file."""
        own = {name: value.numpy() for name, value in self.state_dict().items()}
        return {
            "encoder_weight": own["encoder.weight"],
            "encoder_bias": own["encoder.bias"],
            "gates_weight": np.hstack([own["lstm.weight_ih_l0"][:, :-1], own["lstm.weight_hh_l0"]]),
            "gates_bias": own["lstm.bias_ih_l0"] + own["lstm.bias_hh_l0"],
            "head_weight": own["head.weight"],
            "head_bias": own["head.bias"],
            "actions_weight": own["outputs.weight"][:3],
            "actions_bias": own["outputs.bias"][:3],
        }


class Batch(NamedTuple):
    """A rollout, or a minibatch of its environments. Fields are `(steps, envs)` unless noted."""

    obs: Tensor  # (steps, envs, inputs)
    dones: Tensor  # the observation is an episode's last, so the action is ignored
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor
    initial_h: Tensor  # (1, envs, _LSTM_SIZE)
    initial_c: Tensor


class Trainer:
    def __init__(self, seed: int, **task: Any) -> None:
        self._envs = envs = PandaMazeVectorEnv(NUM_ENVS, reward="efficiency", **task)
        self._rng = np.random.default_rng(seed)
        first_maze = FIRST_DRAWN_SEED + int(self._rng.integers(2**52))
        self._next_obs, self._next_done = envs.reset(seed=first_maze)[0], np.zeros(NUM_ENVS, bool)
        state_shape = 1, NUM_ENVS, _LSTM_SIZE
        self._next_lstm_state = torch.zeros(state_shape), torch.zeros(state_shape)
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            self.network = Network(self._next_obs.shape[1])
        named = dict(self.network.named_parameters())
        inner = [
            named.pop(name) for name in ("lstm.weight_ih_l0", "lstm.weight_hh_l0", "head.weight")
        ]
        self._optimizers = {
            Muon(inner, weight_decay=_WEIGHT_DECAY, momentum=0.9): _MUON_LR,
            torch.optim.Adam(named.values(), betas=(0.9, 0.99), fused=True): _ADAM_LR,
        }

    @tuned()
    def learn(self, iteration: int, num_iterations: int) -> list[float]:
        """Collect a rollout and train on it for one epoch. Returns its episodes' efficiencies."""
        warmup = (iteration + 1) / _WARMUP_ITERATIONS
        frac = min(warmup, 1, (1 - iteration / num_iterations) / _ANNEAL_FRACTION)
        for optimizer, learning_rate in self._optimizers.items():
            optimizer.param_groups[0]["lr"] = frac * learning_rate
        with torch.no_grad(), autocast():
            batch, efficiencies = self._collect_rollout()
        splits = (torch.split(field, _ENVS_PER_MINIBATCH, 1) for field in batch)
        for minibatch in zip(*splits, strict=True):
            self.network.zero_grad()
            with autocast():
                loss: Any = self._loss(Batch(*minibatch), frac * _ENT_COEF)
            loss.backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRAD_NORM, foreach=True)
            for optimizer in self._optimizers:
                optimizer.step()
            self.network.pin_reset_weights()
        return efficiencies

    def _collect_rollout(self) -> tuple[Batch, list[float]]:
        initial_lstm_state, efficiencies, storage = self._next_lstm_state, [], []
        for draws in self._rng.random((_NUM_STEPS, NUM_ENVS)):
            output, self._next_lstm_state = self._forward()
            action = _sampled(output[:3], draws)
            before = self._next_obs, self._next_done, action, output
            self._next_obs, reward, terminated, truncated, info = self._envs.step(action)
            self._next_done = terminated | truncated
            storage.append((*before, reward.astype(np.float32), self._next_done))
            success, min_actions, steps = (
                info[key][self._next_done] for key in ("is_success", "min_actions", "steps")
            )
            efficiencies += (success * min_actions / steps).tolist()
        fields = (torch.from_numpy(np.stack(field)) for field in zip(*storage, strict=True))
        obs, dones, actions, outputs, rewards, next_dones = fields
        next_value = torch.from_numpy(self._forward()[0][3:])
        values = torch.cat([outputs[:, 3], next_value])
        advantages = _gae(rewards, values, next_dones) * ~dones
        log_probs = outputs[:, :3].log_softmax(1).gather(1, actions[:, None])[:, 0]
        returns = advantages + values[:-1]
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        batch = Batch(obs, dones, actions, log_probs, advantages, returns, *initial_lstm_state)
        return batch, efficiencies

    def _forward(self) -> tuple[Array, LstmState]:
        """The logits and the value of the next observation, float32 `(4, num_envs)`."""
        inputs = (torch.from_numpy(each[None]) for each in (self._next_obs, self._next_done))
        outputs, lstm_state = self.network(*inputs, self._next_lstm_state)
        return outputs[:, 0].numpy(), lstm_state

    def _loss(self, minibatch: Batch, ent_coef: float) -> Tensor:
        obs, dones, actions, old_log_probs, advantages, returns, h, c = minibatch
        outputs, _ = self.network(obs, dones, (h, c))
        log_probs, values = outputs[:3].log_softmax(0), outputs[3]
        ratio = (log_probs.gather(0, actions[None])[0] - old_log_probs).exp()
        clipped_ratio = ratio.clamp(1 - _CLIP_COEF, 1 + _CLIP_COEF)
        pg_loss = -torch.min(ratio * advantages, clipped_ratio * advantages)
        entropy = -(log_probs.exp() * log_probs).sum(0)
        v_loss = (values - returns) ** 2
        return torch.mean((_VF_COEF * v_loss + pg_loss - ent_coef * entropy) * ~dones)


def _sampled(logits: Array, draws: Array) -> Array:
    """int64 `(envs,)`: an action from the softmax of `logits`, `(3, envs)`, by uniform draws."""
    first, second, third = np.exp(logits - logits.max(0))
    points = draws * (first + second + third)
    actions: Array = (points >= first).astype(np.int64) + (points >= first + second)
    return actions


def _gae(rewards: Tensor, values: Tensor, next_dones: Tensor) -> Tensor:
    """Generalised advantage estimation over `(steps, envs)`. `values` has one more step.

    The time limit is part of the task, so a truncation is not bootstrapped.
    """
    discounts = _GAMMA * ~next_dones
    advantages = rewards + discounts * values[1:] - values[:-1]
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += _GAE_LAMBDA * discounts[t] * advantages[t + 1]
    return advantages
