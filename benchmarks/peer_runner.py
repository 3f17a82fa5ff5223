"""One side of a benchmark, in a process of its own: `python peer_runner.py LIBRARY ENVS CORE...`.

It answers each line, the name of a job, with that job's steps a second. Every library is imported
late, as each venv has only one of them, and as they count the cores on import.
"""

import importlib.util
import itertools
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

POOL = 1000  # mazes
CALLS = 200  # batches of actions that are drawn beforehand
SECONDS = 0.2  # a turn


class Job(NamedTuple):
    calls: int  # that one `run` makes
    run: Callable[[], Any]  # returns the last observations


def random_actions(choices: int, count: int, dtype: str) -> Any:
    import numpy as np

    return np.random.default_rng(0).integers(choices, size=(CALLS, count)).astype(dtype)


def looped(step: Callable[[Any], Any], actions: Any) -> Job:
    batches = list(actions)

    def run() -> Any:
        for batch in batches:
            observations = step(batch)
        return observations

    return Job(len(batches), run)


def scanned(
    step: Callable[..., Any], first: Any, actions: Any, length: int = CALLS, jit: Any = None
) -> Job:
    """`step(state, actions)` gives the state, observations, rewards and flags, as does `first`."""
    import jax

    # All four are carried to the result, or XLA would not compute them.
    def scan(carry: Any, actions: Any) -> Any:
        return jax.lax.scan(lambda last, batch: (step(last[0], batch), None), carry, actions)[0]

    chunks = itertools.cycle(list(jax.numpy.asarray(actions.reshape(-1, length, len(actions[0])))))
    play = (jit or jax.jit)(scan, donate_argnums=0)
    shapes = jax.eval_shape(step, first, actions[0])
    carry = first, *jax.tree.map(jax.numpy.zeros_like, shapes[1:])

    def run() -> Any:
        nonlocal carry
        carry = jax.block_until_ready(play(carry, next(chunks)))
        return carry[1]

    return Job(length, run)


def panda(count: int) -> dict[str, Job]:
    import gymnasium

    def job(**task: Any) -> Job:
        envs = gymnasium.make_vec("panda_env:PandaMaze-v0", count, **task)
        envs.reset(seed=0)
        return looped(lambda batch: envs.step(batch)[0], random_actions(3, count, "int64"))

    return {"pool": job(maze_seeds=range(1, POOL + 1)), "new": job()}


def panda_jax(count: int, is_sharded: bool = False) -> dict[str, Job]:
    import jax
    from jax.sharding import Mesh, PartitionSpec

    from panda_env.jax import CPU_OPTIONS, make

    jax.config.update(
        "jax_num_cpu_devices", devices := len(os.sched_getaffinity(0)) if is_sharded else 1
    )
    env, params = make(maze_seeds=range(1, POOL + 1))

    def step(carry: Any, actions: Any) -> Any:
        keys = jax.random.split(carry[0][0], len(actions) + 1)  # timed, as Jumanji's is
        observations, state, *outcome, _ = jax.vmap(env.step, (0, 0, 0, None))(
            keys[1:], carry[1], actions, params
        )
        return (keys[:1], state), observations, outcome

    def sharded(scan: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        by_env, mesh = PartitionSpec("cores"), Mesh(jax.devices("cpu"), "cores")
        specs = {"in_specs": (by_env, PartitionSpec(None, "cores")), "out_specs": by_env}
        each = jax.shard_map(scan, mesh=mesh, check_vma=False, **specs)
        return jax.jit(each, compiler_options=CPU_OPTIONS, **options)

    _, state = jax.vmap(env.reset, (0, None))(jax.random.split(jax.random.key(0), count), params)
    first = jax.random.split(jax.random.key(1), devices), state
    return {
        "pool": scanned(
            step, first, random_actions(3, count, "int32"), jit=sharded if is_sharded else None
        )
    }


def panda_jax_sharded(count: int) -> dict[str, Job]:
    """As docs/jax.md advises: a device for each core, whose operations are not split further."""
    return panda_jax(count, is_sharded=True)


def pufferlib(count: int) -> dict[str, Job]:
    import numpy as np

    # Without this its C function `step` binds to glibc's, and silently does nothing.
    sys.setdlopenflags(os.RTLD_NOW | os.RTLD_DEEPBIND)
    (package,) = importlib.util.find_spec("pufferlib").submodule_search_locations

    def job(module: str, kind: str, width: int, action_type: str, *more: int) -> Job:
        (path,) = Path(package).glob(f"ocean/*/{module}.*.so")  # the wheel's imports are broken
        spec = importlib.util.spec_from_file_location(module, path)
        spec.loader.exec_module(loaded := importlib.util.module_from_spec(spec))
        buffers = [np.zeros((count, width), np.uint8)]
        buffers += [np.zeros(count, dtype) for dtype in (action_type, np.float32, np.uint8)]
        envs = getattr(loaded, kind)(*buffers, count, *more)
        envs.reset()

        def step(batch: Any) -> Any:
            buffers[1][:] = batch
            envs.step()
            return buffers[0]

        return looped(step, random_actions(5, count, action_type))

    return {
        "grid": job("cy_grid", "CGrid", 7 * 7 + 3, "uint32"),
        "squared": job("cy_squared", "CySquared", 11 * 11, "int32", 11),
    }


def jumanji(count: int) -> dict[str, Job]:
    import jax
    from jumanji.environments.routing.maze import Maze, generator
    from jumanji.wrappers import AutoResetWrapper

    random_mazes = generator.RandomGenerator(10, 10)
    mazes = jax.jit(jax.vmap(random_mazes))(jax.random.split(jax.random.PRNGKey(0), POOL))

    class Pool(generator.Generator):
        def __call__(self, key: Any) -> Any:
            index = jax.random.bits(key) % POOL  # as cheap a draw as ours
            return jax.tree.map(lambda each: each[index], mazes).replace(key=key)

    keys = jax.random.split(jax.random.PRNGKey(1), count)
    begin = jax.jit(jax.vmap(Maze(Pool(10, 10)).reset))

    def job(source: Any, batched: Callable[..., Any], length: int) -> Job:
        env = AutoResetWrapper(Maze(source))

        def step(state: Any, actions: Any) -> Any:
            state, seen = batched(env.step)(state, actions)
            return state, seen.observation, (seen.reward, seen.discount, seen.step_type)

        first, _ = begin(keys)
        first.step_count = jax.numpy.arange(count) % env.time_limit  # so each call has its resets
        return scanned(step, first, random_actions(4, count, "int32"), length)

    def one_by_one(step: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *batches: jax.lax.map(lambda each: step(*each), batches)

    # Each gets its fastest way to batch. `lax.map` resets only where an episode has ended, but on
    # newer JAX it is slow, and under `vmap` every step would generate a maze.
    if jax.__version__.startswith("0.4."):
        return {"pool": job(Pool(10, 10), one_by_one, 50), "new": job(random_mazes, one_by_one, 10)}
    return {"pool": job(Pool(10, 10), jax.vmap, 50)}


def panda_blocks(count: int) -> dict[str, Job]:
    import gymnasium

    envs = gymnasium.make_vec("panda_env:PandaMaze-Blocks-v0", count)
    envs.reset(seed=0)
    actions = random_actions(3, count, "int64")
    return {"new": looped(lambda batch: envs.step(batch)[0]["image"], actions)}


def jaxued(count: int) -> dict[str, Job]:
    import jax
    from jaxued.environments import Maze
    from jaxued.environments.maze import make_level_generator
    from jaxued.wrappers import AutoReplayWrapper, AutoResetWrapper

    maze, new_level = Maze(13, 13, agent_view_size=5), make_level_generator(13, 13, 30)
    params, keys = maze.default_params, jax.random.split(jax.random.PRNGKey(0), count)
    actions = random_actions(3, count, "int32")

    def stepping(env: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
        def begin(key: Any) -> Any:
            return key, env.reset_to_level(key, new_level(key), params)[1]

        def step(carry: Any, action: Any) -> Any:
            key, own = jax.random.split(carry[0])
            shown, state, *outcome, _ = env.step(own, carry[1], action, params)
            return (key, state), shown.image, outcome

        return jax.vmap(begin), jax.vmap(step)

    begin, step = stepping(AutoResetWrapper(maze, new_level))
    auto_reset = scanned(step, jax.jit(begin)(keys), actions, 10)
    # As its PLR does, and cheaper: an episode that ends starts again in the same level.
    begin, step = stepping(AutoReplayWrapper(maze))
    batches = jax.numpy.resize(actions, (params.max_steps_in_episode, count))

    @jax.jit
    def rollout(keys: Any) -> Any:
        first = step(begin(keys), batches[0])
        return jax.lax.scan(lambda last, batch: (step(last[0], batch), None), first, batches[1:])[0]

    def run() -> Any:
        nonlocal keys
        (keys, _), images, _ = jax.block_until_ready(rollout(keys))
        return images

    return {"auto_reset": auto_reset, "rollouts": Job(len(batches), run)}


def minigrid(count: int) -> dict[str, Job]:
    import gymnasium
    from minigrid.core.grid import Grid
    from minigrid.core.mission import MissionSpace
    from minigrid.core.world_object import Goal, Wall
    from minigrid.minigrid_env import MiniGridEnv
    from minigrid.wrappers import ImgObsWrapper

    class Blocks(MiniGridEnv):
        def _gen_grid(self, width: int, height: int) -> None:
            self.grid = Grid(width, height)
            self.grid.wall_rect(0, 0, width, height)
            for x, y in self.np_random.integers(1, 14, (self.np_random.integers(61), 2)):
                self.grid.set(x, y, Wall())
            self.place_obj(Goal())
            self.place_agent()

    task = {"grid_size": 15, "max_steps": 250, "see_through_walls": True, "agent_view_size": 5}
    envs = gymnasium.vector.SyncVectorEnv(
        [lambda: ImgObsWrapper(Blocks(MissionSpace(lambda: ""), **task))] * count
    )
    envs.reset(seed=0)
    batches = itertools.cycle(random_actions(3, count, "int64"))
    return {"new": Job(1, lambda: envs.step(next(batches))[0])}


def assert_plays(name: str, job: Job) -> None:
    """This also warms the job up."""
    import numpy as np

    def seen() -> Any:
        observations = job.run()
        return np.array(getattr(observations, "agent_position", observations))

    assert (seen() != seen()).any(), f"the observations of {name} do not change"


def rate(job: Job, count: int) -> float:
    started, calls = time.perf_counter(), 0
    while (taken := time.perf_counter() - started) < SECONDS:
        job.run()
        calls += job.calls
    return calls * count / taken


if __name__ == "__main__":
    library, (envs, *cores) = sys.argv[1], map(int, sys.argv[2:])
    os.sched_setaffinity(0, cores)
    ours = panda, panda_jax, panda_jax_sharded, panda_blocks
    libraries = {each.__name__: each for each in (*ours, pufferlib, jumanji, jaxued, minigrid)}
    jobs = libraries[library](envs)
    for name, job in jobs.items():
        assert_plays(name, job)
    print("ready", flush=True)
    for line in sys.stdin:
        print(rate(jobs[line.strip()], envs), flush=True)
