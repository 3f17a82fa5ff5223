"""PPO as a run: its validation, its champion, its checkpoint and its plot."""

import base64
import math
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

import numpy as np
import torch
from msgspec import Meta

from panda_env._util.formats import convert
from panda_env._util.jit import Array, work_seconds
from panda_env.agents.learned.lstm import LstmAgent
from panda_env.agents.runs.folder import history_in
from panda_env.agents.runs.learner import (
    Callbacks,
    Checkpoint,
    Trainer,
    has_budget_columns,
    seconds_after,
)
from panda_env.agents.runs.validation import Validation
from panda_env.agents.splits import training_entries
from panda_env.baselines.evaluation.rollout import validate
from panda_env.baselines.experiments.ppo_settings import Iteration, PpoSettings
from panda_env.baselines.experiments.recurrent_ppo import PPO
from panda_env.errors import DamageError, InputError

# Between validations the steps grow by half, but within these multiples of what the last one took.
_LEAST_GAP, _MOST_GAP = 2, 8
_PANELS = {
    "efficiency": "efficiency in training",
    "entropy": "entropy",
    "approx_kl": "approximate KL",
    "policy_loss": "policy loss",
    "value_loss": "value loss",
    "clip_fraction": "clip fraction",
}


class _Candidate(NamedTuple):
    agent: LstmAgent
    scores: Validation


class _Array(TypedDict):
    shape: list[Annotated[int, Meta(ge=0, le=2**30)]]
    float32: bytes  # little-endian, and base64 in the file


class _StoredChampion(TypedDict):
    metadata: dict[str, Any]
    arrays: dict[str, _Array]
    scores: Validation


class _State(TypedDict):
    champion: _StoredChampion
    validated: int  # the last iteration that was
    next_validation: int
    random: tuple[str, str, int, int]
    episodes: Any
    curriculum: NotRequired[Any]
    tensors: dict[str, _Array]


class PpoTrainer(Trainer):
    settings: PpoSettings

    def __init__(
        self, settings: PpoSettings, callbacks: Callbacks, checkpoint: Checkpoint | None = None
    ) -> None:
        super().__init__(settings)
        self._config, self._on_iteration = settings.config, callbacks.get("on_iteration")
        self._iterations = -(-settings.steps // self._config.rollout_steps)
        self._ppo = PPO(
            self._config, settings.played, settings.seed, settings.device, settings.curriculum
        )
        # `validate_latest` may find a better one, but a run that goes on must not depend on that.
        self._best: _Candidate | None = None
        self._validated, self._next_validation = 0, 1
        self._latest = 0, 0, self._ppo.network.arrays()  # after so many iterations and episodes
        if checkpoint is not None and checkpoint["history"]:
            self._restore(checkpoint)

    def latest(self) -> LstmAgent:
        """The policy after the last whole iteration."""
        settings, (iterations, episodes, arrays) = self.settings, self._latest
        ours, is_chosen = self._ppo.inputs.to_dict(), settings.choose_on_validation
        ours["seed"] = settings.seed
        ours |= {} if self._config.memory == "lstm" else {"memory": self._config.memory}
        ours |= {"curriculum": settings.curriculum} if settings.curriculum else {}
        ours["steps"] = iterations * self._config.rollout_steps
        begun = episodes // settings.task.trials + self._config.n_envs
        ours |= training_entries(settings.played, begun)
        ours["chosen_on"] = settings.validation.entries() if is_chosen else []
        return LstmAgent(arrays, {"panda_maze": ours})

    @property
    def has_unvalidated_work(self) -> bool:
        return self._validated < self._latest[0]

    def validate_latest(self) -> None:
        started, row = work_seconds(), self.history[-1]
        self.champion, scores = self._better(self._validate()[0])
        row |= scores.columns
        row["cpu_seconds"] = seconds_after(row["cpu_seconds"], started)

    def progress(self) -> tuple[dict[str, Any], int]:
        scored = (row for row in reversed(self.history) if row["episodes"])
        last = next(scored, {"success": 0.0, "efficiency": 0.0})
        row = self.history[-1] | {key: last[key] for key in ("success", "efficiency")}
        return row | {"steps": row["env_steps"]}, self._iterations * self._config.rollout_steps

    def ending(self) -> tuple[str, str]:
        if (reason := self.settings.stop_reason(self.history, {})) == "steps":
            return reason, f"it had played {self.history[-1]['env_steps']:,} steps"
        return reason, "on_iteration returned True"

    def draw(self, folder: Path) -> None:
        from panda_env.agents.runs.plots import draw_levels, plot_columns

        losses, levels = (folder / name for name in self.settings.plots)
        plot_columns(self.history, _PANELS, losses)
        if self._ppo.curriculum:
            draw_levels(self._ppo.curriculum.hardest, self._config.rollout_steps, levels)

    def state(self) -> dict[str, Any]:
        if self._best is None:
            return {}
        agent, scores = self._best
        rng = self._ppo.rng.bit_generator.state
        words = (hex(rng["state"][key]) for key in ("state", "inc"))
        return {
            "champion": {
                "metadata": agent.metadata,
                "arrays": _packed(agent.arrays()),
                "scores": scores,
            },
            "validated": self._validated,
            "next_validation": self._next_validation,
            "random": [*words, rng["has_uint32"], rng["uinteger"]],
            "episodes": self._ppo.envs.episodes(),
            "tensors": _packed({n: t.cpu().numpy() for n, t in self._ppo.tensors().items()}),
        } | ({"curriculum": self._ppo.curriculum.state()} if self._ppo.curriculum else {})

    def _train(self) -> tuple[int, dict[str, Any]]:
        config, done = self._config, len(self.history)
        with np.errstate(all="ignore"):
            logs, efficiencies = self._ppo.learn(done, self._iterations)
        arrays = self._ppo.network.arrays()
        if not all(
            np.isfinite(each).all() for each in (*arrays.values(), np.array([*logs.values()]))
        ):
            raise InputError(
                f"training diverged in iteration {done + 1:,}: start a new run with a lower "
                "learning_rate"
            )
        self._latest = (done := done + 1), self._latest[1] + len(efficiencies), arrays
        if done in (self._next_validation, self._iterations):
            candidate, steps = self._validate()
            self._best, cost = self._better(candidate), steps / config.rollout_steps
            gap = math.ceil(min(max(done / 2, _LEAST_GAP * cost), _MOST_GAP * cost))
            self.champion, self._validated = self._best.agent, done
            self._next_validation = done + (config.validate_every or max(1, gap))
        assert self._best is not None
        return config.rollout_steps, logs | self._best.scores.columns | {
            "episodes": len(efficiencies),
            "success": fmean(map(bool, efficiencies)) if efficiencies else None,
            "efficiency": fmean(efficiencies) if efficiencies else None,
        }

    def _validate(self) -> tuple[_Candidate, int]:
        """Also the steps that it took."""
        scores, steps = validate(agent := self.latest(), self.settings.task)
        return _Candidate(agent, scores), steps

    def _better(self, new: _Candidate) -> _Candidate:
        best = self._best if self.settings.choose_on_validation else None
        return best if best and best.scores.score > new.scores.score else new

    def _call_back(self) -> object:
        if self._on_iteration is None:
            return False
        shown = dict(self.history[-1]), self.latest(), self.champion, self._ppo.network
        return self._on_iteration(Iteration(*shown))

    def _restore(self, checkpoint: Checkpoint) -> None:
        state, ppo = convert(checkpoint, _State), self._ppo
        self.history = history_in(checkpoint, self.settings.history_columns)
        self._validated, self._next_validation = state["validated"], state["next_validation"]
        if not 0 < self._validated <= len(self.history) < self._next_validation:
            raise DamageError("its validations do not fit its history")
        if not has_budget_columns(self.history):
            raise DamageError("its history lacks steps or seconds")
        stored = state["champion"]
        self.champion = LstmAgent(_unpacked(stored["arrays"]), stored["metadata"])
        self._best = _Candidate(self.champion, stored["scores"])
        self.history[-1] |= stored["scores"].columns
        arrays, tensors = _unpacked(state["tensors"]), ppo.blank_tensors()
        for name in sorted(arrays.keys() | tensors.keys()):
            if (
                name not in arrays
                or name not in tensors
                or arrays[name].shape != tensors[name].shape
            ):
                raise DamageError(f"the tensor {name!r} does not fit its settings")
            tensors[name].copy_(torch.tensor(arrays[name]))
        position, increment, has_spare, spare = state["random"]
        try:
            ppo.rng.bit_generator.state = {
                "bit_generator": "PCG64",
                "state": {"state": int(position, 16), "inc": int(increment, 16)},
                "has_uint32": has_spare,
                "uinteger": spare,
            }
        except (ValueError, OverflowError):
            raise DamageError("its random state is not one of PCG64's") from None
        if ppo.curriculum:
            ppo.curriculum.restore(state.get("curriculum"))
            ppo.envs.set_levels(dict(enumerate(ppo.curriculum.levels)))
        ppo.envs.restore(state["episodes"])
        episodes = sum(row["episodes"] for row in self.history)
        self._latest = len(self.history), episodes, ppo.network.arrays()


def _packed(arrays: Mapping[str, Array]) -> dict[str, Any]:
    return {
        name: {
            "shape": array.shape,
            "float32": base64.b64encode(array.astype("<f4").tobytes()).decode(),
        }
        for name, array in arrays.items()
    }


def _unpacked(stored: Mapping[str, _Array]) -> dict[str, Array]:
    arrays = {}
    for name, each in stored.items():
        if len(each["float32"]) != 4 * math.prod(each["shape"]) or len(each["shape"]) > 3:
            raise DamageError(f"the array {name!r} does not have its shape")
        arrays[name] = np.frombuffer(each["float32"], "<f4").reshape(each["shape"])
        if not np.isfinite(arrays[name]).all():
            raise DamageError(f"the array {name!r} is not finite")
    return arrays
