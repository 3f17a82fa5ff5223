"""Recurrent PPO on the vector environment: the network, the rollouts and the updates."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from panda_env._util.jit import Array
from panda_env.engine.rules import COMPASS, CRUMB
from panda_env.mazes.seeds import FIRST_DRAWN_SEED
from panda_env.vector import PandaMazeVectorEnv

SLOTS, _HORIZON = 1024, 64  # a rollout is this many pandas for this many steps
ROLLOUT_STEPS = SLOTS * _HORIZON
_MINIBATCH_SLOTS = 64
_SEEN, _MEMORY, _HEAD = 63, 128, 128  # units of the encoder, the LSTM and the head
_DISCOUNT, _LAMBDA, _CLIP = 0.995, 0.92, 0.2
_VALUE_WEIGHT, _ENTROPY_WEIGHT = 8.0, 0.06
_ADAM_RATE, _MUON_RATE, _WEIGHT_DECAY = 0.003, 0.01, 0.01
_WARM_UP_ROLLOUTS, _COOLING_SHARE = 5, 0.7  # the rates and the entropy bonus rise, hold and fall
_WIPE = -1000.0

Memory = tuple[Tensor, Tensor]


class Network(nn.Module):
    """An encoder, an LSTM, and a head that sees both. It gives three logits and a value."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.encoder = nn.Linear(inputs, _SEEN)
        self.lstm = nn.LSTM(_SEEN + 1, _MEMORY)
        self.head = nn.Linear(_SEEN + _MEMORY, _HEAD)
        self.outputs = nn.Linear(_HEAD, 4)
        with torch.no_grad():
            self.encoder.weight.normal_(0, 0.5)[:, COMPASS:CRUMB] *= 3  # a cell is a small change
            self.outputs.weight *= 0.1
            self.lstm.get_parameter("bias_hh_l0").zero_()
            self.lstm.get_parameter("bias_ih_l0").zero_()[_MEMORY : 2 * _MEMORY] = 1  # keep
        self.pin_wipe()

    def pin_wipe(self) -> None:
        """The LSTM's last input shuts every gate, which empties the memory.

        It is on in the idle step between two episodes, so one fused call runs through many.
        """
        self.lstm.get_parameter("weight_ih_l0").data[:, -1] = _WIPE

    def forward(self, observations: Tensor, over: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Takes steps × slots × inputs, and gives 4 × steps × slots."""
        seen = self.encoder(observations).relu()
        recalled, memory = self.lstm(torch.cat([seen, over[..., None].to(seen)], -1), memory)
        outputs = self.outputs(self.head(torch.cat([seen, recalled], -1)).relu())
        return outputs.permute(2, 0, 1).float().contiguous(), memory

    def arrays(self) -> dict[str, Array]:
        """What playing needs, under the names of a weights file."""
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


class Rollout(NamedTuple):
    """Each field has the slots along its second axis."""

    observations: Tensor
    over: Tensor  # the observation is an episode's last, so the action counts for nothing
    actions: Tensor
    log_chances: Tensor
    advantages: Tensor
    returns: Tensor
    first_output: Tensor
    first_cell: Tensor


class Trainer:
    def __init__(self, seed: int, **task: Any) -> None:
        self._envs = envs = PandaMazeVectorEnv(SLOTS, reward="efficiency", **task)
        self._random = np.random.default_rng(seed)
        first_maze = FIRST_DRAWN_SEED + int(self._random.integers(2**52))
        self._observations, self._over = envs.reset(seed=first_maze)[0], np.zeros(SLOTS, bool)
        self._memory = torch.zeros(1, SLOTS, _MEMORY), torch.zeros(1, SLOTS, _MEMORY)
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            self.network = Network(self._observations.shape[1])
        named = dict(self.network.named_parameters())
        inner = [
            named.pop(name) for name in ("lstm.weight_ih_l0", "lstm.weight_hh_l0", "head.weight")
        ]
        self._optimisers = {
            torch.optim.Muon(inner, weight_decay=_WEIGHT_DECAY, momentum=0.9): _MUON_RATE,
            torch.optim.Adam(named.values(), betas=(0.9, 0.99), fused=True): _ADAM_RATE,
        }

    def learn(self, done: int, rollouts: int) -> list[float]:
        """Play one more rollout and learn from it. Returns the efficiencies of its episodes."""
        pace = min((done + 1) / _WARM_UP_ROLLOUTS, 1, (1 - done / rollouts) / _COOLING_SHARE)
        for optimiser, rate in self._optimisers.items():
            optimiser.param_groups[0]["lr"] = pace * rate
        with torch.no_grad(), self._precision():
            rollout, efficiencies = self._play()
        for parts in zip(
            *(torch.split(field, _MINIBATCH_SLOTS, 1) for field in rollout), strict=True
        ):
            self.network.zero_grad()
            with self._precision():
                loss: Any = self._loss(Rollout(*parts), pace * _ENTROPY_WEIGHT)
            loss.backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
            for optimiser in self._optimisers:
                optimiser.step()
            self.network.pin_wipe()
        return efficiencies

    def _precision(self) -> torch.autocast:
        return torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16())

    def _play(self) -> tuple[Rollout, list[float]]:
        first_memory, efficiencies, steps = self._memory, [], []
        for noise in self._random.gumbel(size=(_HORIZON, 3, SLOTS)):
            outputs, self._memory = self._think()
            actions = (outputs[:3] + noise).argmax(0)  # a draw from the softmax
            seen = self._observations, self._over, actions, outputs
            self._observations, rewards, terminated, truncated, info = self._envs.step(actions)
            self._over = terminated | truncated
            steps.append((*seen, rewards.astype(np.float32), self._over))
            out, least, taken = (
                info[key][self._over] for key in ("is_success", "min_actions", "steps")
            )
            efficiencies += (out * least / taken).tolist()
        fields = (torch.from_numpy(np.stack(field)) for field in zip(*steps, strict=True))
        observations, over, chosen, all_outputs, all_rewards, ends = fields
        values = torch.cat([all_outputs[:, 3], torch.from_numpy(self._think()[0][3:])])
        advantages = _advantages(all_rewards, values, ends) * ~over
        log_chances = all_outputs[:, :3].log_softmax(1).gather(1, chosen[:, None])[:, 0]
        normalised = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        targets = log_chances, normalised, advantages + values[:-1]
        return Rollout(observations, over, chosen, *targets, *first_memory), efficiencies

    def _think(self) -> tuple[Array, Memory]:
        inputs = (torch.from_numpy(each[None]) for each in (self._observations, self._over))
        outputs, memory = self.network(*inputs, self._memory)
        return outputs[:, 0].numpy(), memory

    def _loss(self, part: Rollout, entropy_weight: float) -> Tensor:
        memory = part.first_output.contiguous(), part.first_cell.contiguous()
        outputs, _ = self.network(part.observations, part.over, memory)
        log_chances, values = outputs[:3].log_softmax(0), outputs[3]
        ratios = (log_chances.gather(0, part.actions[None])[0] - part.log_chances).exp()
        clipped = ratios.clamp(1 - _CLIP, 1 + _CLIP)
        gain = torch.min(ratios * part.advantages, clipped * part.advantages)
        entropy = -(log_chances.exp() * log_chances).sum(0)
        losses = _VALUE_WEIGHT * (values - part.returns) ** 2 - gain - entropy_weight * entropy
        return torch.mean(losses * ~part.over)


def has_bfloat16() -> bool:
    """Such numbers speed training up only where the processor multiplies them itself."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _advantages(rewards: Tensor, values: Tensor, ends: Tensor) -> Tensor:
    """Generalised advantage estimation. The time limit is part of the task, so it ends a return."""
    discounts = _DISCOUNT * ~ends
    advantages = rewards + discounts * values[1:] - values[:-1]
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += _LAMBDA * discounts[step] * advantages[step + 1]
    return advantages
