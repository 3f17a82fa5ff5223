"""Robust prioritised level replay (Jiang et al. 2021) and ACCEL (Parker-Holder et al. 2022).

A buffer keeps the levels with the highest estimated regret. The first `replay_envs` environments
replay those, and PPO trains on them alone. The others only score candidates for the buffer: new
levels of the task or, in ACCEL, mutated ones of the buffer. The papers alternate between the two
kinds of rollout; here both run at once, and each environment gets a level when its episode ends.
"""

from typing import TYPE_CHECKING, Annotated, Any, TypedDict

import numpy as np
from msgspec import Meta

from panda_env._util.formats import convert
from panda_env._util.jit import Array
from panda_env.engine.task import Task
from panda_env.env import PandaMazeEnv
from panda_env.errors import DamageError
from panda_env.mazes.maze import Maze, maze_to_dict
from panda_env.mazes.seeds import FIRST_DRAWN_SEED, SEED_LIMIT

if TYPE_CHECKING:
    from panda_env.baselines.experiments.recurrent_ppo import Config


_TIE_BREAK = 1e-3  # among failures, the levels that looked worst come first
_NOTED, _MAX_NOTES = 4, 24  # of the hardest levels: how many at a time, and how many times


class _State(TypedDict):
    levels: list[dict[str, Any]]
    sums: list[tuple[float, float, float]]
    buffer: list[dict[str, Any]]
    records: list[tuple[float, float, float]]
    draws: Annotated[int, Meta(ge=0, le=2**53)]
    hardest: list[tuple[Annotated[int, Meta(ge=1, le=2**53)], list[dict[str, Any]]]]


class LevelBuffer:
    """Levels with their scores, their best returns, and when each was last drawn."""

    def __init__(self, config: "Config") -> None:
        self._config, self.levels, self._places = config, list[Maze](), dict[Maze, int]()
        self.records, self.draws = np.zeros((3, config.level_buffer_size)), 0
        self.scores, self.best_returns, self.drawn_at = self.records

    def restore(self, levels: list[Maze], records: Array, draws: int) -> None:
        self.levels, self._places = levels, {level: at for at, level in enumerate(levels)}
        self.records[:, : len(levels)], self.draws = records, draws

    def update(self, level: Maze, episode_return: float, mean_estimate: float) -> None:
        """Score a level by an episode, and by the return that the critic expected during it."""
        place = self._places.get(level)
        best = episode_return if place is None else max(episode_return, self.best_returns[place])
        if self._config.level_score == "max_mc":
            score = best - mean_estimate
        else:  # every level has a way out, so whatever is missing of a perfect return is regret
            score = -episode_return - _TIE_BREAK * mean_estimate
        if place is None:
            if len(self.levels) < len(self.scores):
                self.levels.append(level)
                place = len(self.levels) - 1
            elif self.scores[place := int(self.scores.argmin())] < score:
                del self._places[self.levels[place]]
                self.levels[place] = level
            else:
                return
            self._places[level], self.drawn_at[place] = place, self.draws
        self.scores[place], self.best_returns[place] = score, best

    def probabilities(self) -> Array:
        """A mix of priorities by the rank of the score, and by staleness."""
        config, count = self._config, len(self.levels)
        by_score = np.empty(count)
        by_score[self.ranking()] = np.arange(1, count + 1) ** (-1 / config.temperature)
        by_age = 1 + self.draws - self.drawn_at[:count]
        share = config.staleness_coef
        mix: Array = (1 - share) * by_score / by_score.sum() + share * by_age / by_age.sum()
        return mix

    def ranking(self) -> Array:
        """The places of the levels, from the highest score down."""
        return np.argsort(-self.scores[: len(self.levels)], kind="stable")

    def sample(self, rng: np.random.Generator, count: int, replays: int) -> list[Maze]:
        """The first `replays` of them are no longer stale."""
        places = rng.choice(len(self.levels), count, p=self.probabilities())
        self.draws += replays
        self.drawn_at[places[:replays]] = self.draws
        return [self.levels[place] for place in places]


class Curriculum:
    """The teacher of `kind` "plr" or "accel". It draws from `rng` alone.

    Attributes:
        levels: The one that each environment plays.
        hardest: After some iterations, and after the last, the levels with the highest scores.
    """

    def __init__(self, kind: str, config: "Config", task: Task, rng: np.random.Generator) -> None:
        self._config, self._rng, self._mutates = config, rng, kind == "accel"
        self._generator, self.buffer = PandaMazeEnv.of(task), LevelBuffer(config)
        self.levels = [self._new_level() for _ in range(config.n_envs)]
        self._sums = np.zeros((3, config.n_envs))  # of each episode under way
        self.hardest: dict[int, list[Maze]] = {}

    def record(self, values: Array, rewards: Array, plays: Array, ends: Array) -> None:
        """Take in a step. All are `(n_envs,)`, and the last two tell who acted and who finished."""
        returns, estimates, steps = self._sums
        estimates += plays * (returns + values)  # what the critic expects of the whole episode
        returns += plays * rewards
        steps += plays
        for slot in np.flatnonzero(ends).tolist():
            self.buffer.update(self.levels[slot], returns[slot], estimates[slot] / steps[slot])
        self._sums[:, ends] = 0

    def next_levels(self, starts: Array) -> dict[int, Maze]:
        """For the environments in the mask `starts`, by their numbers."""
        if not len(slots := np.flatnonzero(starts)):
            return {}
        config, rng = self._config, self._rng
        drawn = self.buffer.sample(rng, len(slots), int((slots < config.replay_envs).sum()))
        for slot, level in zip(slots.tolist(), drawn, strict=True):
            if slot < config.replay_envs:
                self.levels[slot] = level
            elif self._mutates and rng.random() < config.edit_prob:
                self.levels[slot] = level.mutated(self._seed(), config.num_edits)
            else:
                self.levels[slot] = self._new_level()
        return {slot: self.levels[slot] for slot in slots.tolist()}

    def note_hardest(self, iteration: int) -> None:
        """The earlier notes are thinned out, so that a few stay, evenly spaced."""
        gap = 1 << (iteration // _MAX_NOTES).bit_length()
        self.hardest = {at: own for at, own in self.hardest.items() if at % gap == 0 or at == 1}
        self.hardest[iteration] = [self.buffer.levels[at] for at in self.buffer.ranking()[:_NOTED]]

    def state(self) -> dict[str, Any]:
        return {
            "levels": _stored(self.levels),
            "sums": self._sums.T.tolist(),
            "buffer": _stored(self.buffer.levels),
            "records": self.buffer.records[:, : len(self.buffer.levels)].T.tolist(),
            "draws": self.buffer.draws,
            "hardest": [(at, _stored(own)) for at, own in self.hardest.items()],
        }

    def restore(self, stored: Any) -> None:
        state, config = convert(stored, _State, "curriculum"), self._config
        sums, records = (np.reshape(state[key], (-1, 3)).T for key in ("sums", "records"))
        self.levels, kept = _loaded(state["levels"]), _loaded(state["buffer"])
        if not (
            len(self.levels) == sums.shape[1] == config.n_envs
            and len(set(kept)) == len(kept) == records.shape[1] <= config.level_buffer_size
            and (kept or not (state["draws"] or any(own for _, own in state["hardest"])))
            and np.isfinite(np.append(sums, records)).all()
            and (records[2] <= state["draws"]).all()
        ):
            raise DamageError("its curriculum does not fit its settings")
        self._sums[:] = sums
        self.buffer.restore(kept, records, state["draws"])
        self.hardest = {at: _loaded(own) for at, own in state["hardest"]}

    def _new_level(self) -> Maze:
        self._generator.reset(seed=self._seed())
        return self._generator.maze

    def _seed(self) -> int:
        return int(self._rng.integers(FIRST_DRAWN_SEED, SEED_LIMIT))


def _stored(levels: list[Maze]) -> list[dict[str, Any]]:
    return [maze_to_dict(level) for level in levels]


def _loaded(stored: list[dict[str, Any]]) -> list[Maze]:
    sources = Task.from_dict({"mazes": stored}).sources if stored else ()
    return [source.maze for source in sources if source.maze]
