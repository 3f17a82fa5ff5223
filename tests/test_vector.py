import copy
import itertools
import math
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import strategies
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as vector_wrappers
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOM, run_python, slow_but

from panda_env import vector
from panda_env._util import mailbox
from panda_env._util.jit import lean_kernel
from panda_env.engine import shared_step
from panda_env.vector import PandaMazeVectorEnv

PANDA = "panda_env:PandaMaze-v0"
ENDLESS = {"maze_seeds": "endless", "size": 2}
START_METHODS = [
    name for name in ("fork", "spawn") if name in multiprocessing.get_all_start_methods()
]


def pair(count, mode=AutoresetMode.NEXT_STEP, **arguments):
    native = gym.make_vec(PANDA, count, autoreset_mode=mode, **arguments)
    return native, gym.make_vec(PANDA, count, "sync", {"autoreset_mode": mode}, **arguments)


def same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True), (ours, theirs)
    return ours


def rollout(envs, steps=40):
    actions = np.random.default_rng(0).integers(3, size=(steps, envs.num_envs))
    return [envs.reset(seed=5), *map(envs.step, actions)]


@pytest.mark.filterwarnings("ignore:max_episode_steps")
@pytest.mark.parametrize("mode", slow_but([AutoresetMode.NEXT_STEP], AutoresetMode))
@settings(max_examples=40)
@given(
    st.sampled_from([1, 2, 5, 67]),
    st.tuples(strategies.levels(), strategies.levels(), strategies.given_mazes),
    st.tuples(strategies.rules, strategies.sights, st.none() | st.integers(1, 20)),
    st.integers(0, 2**60),
)
def test_native_equals_sync_step_for_step(mode, count, mazes, options, seed):
    (task, later_task, extra), (rules, sight, limit) = mazes, options
    if "pixels" in sight["observation"]:  # which need room for thin walls from the start
        task = {"mazes": [extra, {"size": 3}]}
    sight = {"max_size": 6} | sight
    native, sync = pair(count, mode, **task, **rules, **sight, max_episode_steps=limit)
    assert isinstance(native, PandaMazeVectorEnv)
    assert native.observation_space == sync.observation_space
    random = np.random.default_rng(seed)
    same(native.reset(seed=seed), sync.reset(seed=seed))
    for step in range(40):
        best = same(native.call("best_action"), sync.call("best_action"))
        actions = np.where(random.random(count) < 0.4, best, random.integers(3, size=count))
        _, _, terminated, truncated, _ = same(native.step(actions), sync.step(actions))
        mask = (terminated | truncated) & (mode is AutoresetMode.DISABLED)
        mask |= random.random(count) < 0.04
        if mask.any():
            options = {"reset_mask": mask, "maze": extra if step % 3 == 0 else None}
            same(native.reset(options=dict(options)), sync.reset(options=options))
        if step == 20:
            for envs in (native, sync):
                envs.call("set_task", **ENDLESS)
                envs.call("set_task", **later_task)
    assert native.get_attr("maze") == sync.get_attr("maze")


def test_seeds_and_maze_seeds_may_come_one_a_slot():
    native, sync = pair(3)
    assert same(native.reset(seed=4), sync.reset(seed=4))[1]["maze_seed"].tolist() == [4, 5, 6]
    same(native.reset(seed=[9, None, 0]), sync.reset(seed=[9, None, 0]))
    same(native.reset(options={"maze_seed": 8}), sync.reset(options={"maze_seed": 8}))
    options = {"maze_seed": np.array([3, 1, 2]), "reset_mask": np.array([True, True, False])}
    assert native.reset(options=options)[1]["maze_seed"].tolist() == [3, 1, 0]
    assert "reset_mask" in options


@pytest.mark.parametrize("mode", ["rgb_array", "ansi"])
def test_rendering_and_attributes_equal_sync(mode):
    native, sync = pair(2, render_mode=mode, size=4)
    rollout(native), rollout(sync)
    same(native.render(), sync.render())
    for name in ("maze", "position", "heading"):
        assert native.get_attr(name) == sync.get_attr(name)


@pytest.mark.parametrize(("count", "maze_seeds"), [(2000, None), (17_000, range(50))])
def test_threads_change_no_result(count, maze_seeds):
    alone, shared = (gym.make_vec(PANDA, count, maze_seeds=maze_seeds) for _ in range(2))
    alone._chunks, shared._chunks = (
        [[(0, count)]] * 2,
        [list(itertools.pairwise([0, 640, 1280, count]))] * 2,
    )
    same(rollout(alone, 25), rollout(shared, 25))


def test_a_thread_that_outlives_the_main_one_steps_on():
    code = """
import threading, gymnasium as gym, numpy as np

def play():
    envs = gym.make_vec("panda_env:PandaMaze-v0", 4096)
    envs.reset(seed=1)
    print(sum(envs.step(np.arange(4096) % 3)[1].sum() for _ in range(30)))

play()
threading.Thread(target=lambda: (threading.main_thread().join(), play())).start()
"""
    before, after = run_python(code).split()
    assert before == after


def test_two_python_threads_may_each_step_an_environment():
    expected = rollout(gym.make_vec(PANDA, 2000))
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(rollout, [gym.make_vec(PANDA, 2000) for _ in range(2)]):
            same(result, expected)


@pytest.mark.parametrize("threads", [2, 3])
def test_helpers_that_spin_between_steps_change_no_result(threads, monkeypatch):
    def play(count):
        monkeypatch.setattr(vector, "available_threads", lambda: count)
        envs = gym.make_vec(PANDA, 6200, maze_seeds=range(1, 50), size=4, max_episode_steps=40)
        envs.reset(seed=0)
        results = [envs.step(each) for each in actions]
        envs = copy.deepcopy(envs)
        envs.set_task(maze_seeds=[7, 8], size=5)  # which moves all its arrays
        return results + [envs.step(each) for each in actions]

    monkeypatch.setattr(shared_step, "_LONGEST_PAUSE", math.inf)
    actions = np.random.default_rng(0).integers(3, size=(60, 6200))
    same(play(threads), play(1))


def test_posted_work_is_done_once_by_a_helper_or_else_by_its_sender():
    @lean_kernel
    def take_part(box, counts, rounds, is_helper):
        work = counts[0], 0
        while is_helper and mailbox.take(box):
            row, index = mailbox.read(box, work)
            row[index] += 1
            mailbox.finish(box)
        for index in range(0 if is_helper else rounds):
            mailbox.post(box, (counts[0], index))
            for _ in range(index % 50):
                counts[2, index] = mailbox._poll(box)
            counts[1, index] += mailbox.take_back(box)

    box, counts = np.zeros(mailbox.WORDS, np.int64), np.zeros((3, 20_000), np.int64)
    take_part(box, counts, 1, False)
    assert counts[:2, 0].tolist() == [0, 1]
    with ThreadPoolExecutor(1) as pool:
        counts[:] = 0
        sender = pool.submit(take_part, box, counts, 20_000, False)
        while not sender.done():
            take_part(box, counts, 0, True)
    assert (counts[0] + counts[1] == 1).all()


@pytest.mark.parametrize("method", slow_but(["fork"], START_METHODS))
def test_async_works_after_the_parent_used_threads(method):
    rollout(gym.make_vec(PANDA, 2000), 2)
    envs = gym.make_vec(PANDA, 2, "async", {"context": method})
    same(rollout(envs), rollout(gym.make_vec(PANDA, 2)))
    envs.close()


def last_rewards():
    return rollout(gym.make_vec(PANDA, 2000), 5)[-1][1].tolist()


@pytest.mark.skipif("fork" not in START_METHODS, reason="needs fork")
def test_a_forked_child_gets_threads_of_its_own():
    expected, context = last_rewards(), multiprocessing.get_context("fork")
    queue = context.Queue()
    context.Process(target=lambda: queue.put(last_rewards()), daemon=True).start()
    assert queue.get(timeout=60) == expected


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_returned_arrays_are_never_overwritten(mode):
    envs = gym.make_vec(PANDA, 8, autoreset_mode=mode)
    results = rollout(envs)
    kept = copy.deepcopy(results)
    rollout(envs, 7)
    same(results, kept)


def test_gymnasium_vector_wrappers_work():
    def wrapped(envs):
        envs = vector_wrappers.RecordEpisodeStatistics(envs)
        return vector_wrappers.NormalizeReward(vector_wrappers.NormalizeObservation(envs))

    native, sync = map(wrapped, pair(4))
    same([step[:4] for step in rollout(native)[1:]], [step[:4] for step in rollout(sync)[1:]])
    assert list(native.env.env.return_queue) == list(sync.env.env.return_queue) != []


@pytest.mark.parametrize(
    ("actions", "slot"),
    [
        ([0, 3, 7], 1),
        ([0, 1, -1], 2),
        (np.array([0, 256, 0]), 1),
        (np.array([0, 0, 2**63], np.uint64), 2),
        (np.zeros(3), 0),
        (np.zeros((3, 1), int), 0),
        ([0, None, 0], 1),
        ([0, [1], 0], 1),
        ([0, 1], 2),
        ([0, 1, 2, 0], 3),
        (1, 0),
    ],
)
def test_a_bad_action_names_its_slot_and_changes_nothing(actions, slot):
    envs = gym.make_vec(PANDA, 3)
    envs.reset(seed=1)
    with pytest.raises(ValueError, match=f"slot {slot}"):
        envs.step(actions)
    assert envs.step([0, 0, 0])[4]["steps"].tolist() == [1, 1, 1]


def test_an_ended_slot_must_be_reset_when_autoreset_is_disabled():
    envs = gym.make_vec(PANDA, 2, max_steps=1, autoreset_mode="Disabled")
    envs.reset()
    envs.step([0, 0])
    with pytest.raises(ResetNeeded, match="slot 0"):
        envs.step([0, 0])


@pytest.mark.parametrize(("count", "size"), [(10**9, 10), (4096, 2000)])
def test_a_batch_over_the_memory_limit_is_refused(count, size):
    with pytest.raises(ValueError, match="limit is 8 GiB"):
        gym.make_vec(PANDA, count, size=size)


def test_actions_may_be_read_only():
    envs, actions = gym.make_vec(PANDA, 3), np.array([1, 2, 1])
    envs.reset(seed=1)
    for given_actions in (np.frombuffer(actions.tobytes(), np.int64), actions):
        assert envs.step(given_actions)[0][:, 4].tolist() == [1, 0, 1]


def test_carving_ahead_changes_no_maze(monkeypatch):
    def play():
        envs = gym.make_vec(PANDA, 5, size=3, max_steps=6)
        seen = [envs.reset(seed=1)]
        changes = {20: {"maze_seeds": range(10**7)}, 43: {"order": "in_turn"}, 66: {"size": (2, 4)}}
        for step, actions in enumerate(np.random.default_rng(0).integers(3, size=(100, 5))):
            seen += [envs.step(actions), envs.best_actions()]
            envs.set_state(envs.get_state())
            envs.set_task(**changes.get(step, {}))
            if step % 17 == 0:
                options = {"reset_mask": actions > 0, "maze": ROOM if step % 2 else None}
                seen.append(envs.reset(seed=step, options=options))
        return seen, len(envs._slots.sampler.prefetched)

    expected, prefetched = play()
    monkeypatch.setattr("panda_env.engine.state._PREFETCH_SLOTS", 1)
    same(play(), (expected, 5))
    assert prefetched == 0
