"""Ctrl-C and forks, at the moments when they would be lost or would hang."""

import os
import textwrap

import gymnasium as gym
import pytest
from support import run_python

from panda_env import vector

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and forks")
PRELUDE = """
import os, signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(120)
def idle():  # a signal that comes just before one long sleep would not end it
    while True:
        time.sleep(0.01)
def press():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
"""


def output_of(code):
    return run_python(PRELUDE + textwrap.dedent(code), env=os.environ | {"NUMBA_NUM_THREADS": "2"})


def test_ctrl_c_in_a_callback_of_the_compiler_is_raised_and_the_kernel_still_works():
    code = """
        from numba.core.codegen import JITCodeLibrary
        from panda_env._util.jit import kernel
        hook, presses = JITCodeLibrary._object_compiled_hook, [press]
        def pressing(module, code):  # LLVM calls it through ctypes, which swallows any exception
            while presses:
                presses.pop()()
            hook(module, code)
        from numba.core.registry import cpu_target
        engine = cpu_target.target_context.codegen()._engine
        engine.set_object_cache(pressing, JITCodeLibrary._object_getbuffer_hook)
        work = kernel(lambda: 7)
        try:
            work()
        except KeyboardInterrupt:
            print("stopped", work(), signal.getsignal(signal.SIGINT).__name__)
    """
    assert output_of(code) == "stopped 7 default_int_handler"


def test_ctrl_c_stops_a_compilation_at_the_next_kernel_on_any_of_our_threads():
    code = """
        from panda_env._util.threads import run_in_parallel, run_shielded
        def compile_many(_):
            press()
            for number in range(1000):
                run_shielded(time.sleep, 0.01)
            print("compiled all")
        def on_the_pool(chunk):
            compile_many(0) if chunk else idle()
        for run, *arguments in ((run_shielded, compile_many, 0), (run_in_parallel, on_the_pool, 2)):
            try:
                run(*arguments)
            except KeyboardInterrupt:
                print("stopped", run_shielded(lambda x: run_shielded(abs, x), -7))
    """
    assert output_of(code).splitlines() == ["stopped 7"] * 2


def test_ctrl_c_waits_for_a_running_chunk_and_a_second_one_does_not():
    code = """
        from panda_env._util.threads import run_in_parallel
        for is_endless in (False, True):
            done, begun, stopped = [], threading.Event(), threading.Event()
            def work(chunk):
                if not chunk:
                    begun.set(), idle()
                begun.wait(), press()
                while not stopped.wait(0.5) and is_endless:
                    press()
                done.append(chunk)
            try:
                run_in_parallel(work, 2)
            except KeyboardInterrupt:
                print(done)
                stopped.set()
    """
    assert output_of(code).splitlines() == ["[1]", "[]"]


def test_ctrl_c_at_any_moment_leaves_the_pool_working_and_lets_the_process_end():
    code = """
        from panda_env._util.threads import run_in_parallel
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for attempt in range(1000):
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-6 * (1 + attempt % 300))
                while True:
                    run_in_parallel(abs, 3)
            except KeyboardInterrupt:
                pass
        meeting = threading.Barrier(2, timeout=30)
        run_in_parallel(lambda chunk: meeting.wait(), 2)
        print("both ran at once")
    """
    assert output_of(code) == "both ran at once"


@pytest.mark.parametrize("is_stepped", [True, False])
def test_ctrl_c_in_a_large_step_leaves_all_slots_at_one_step(is_stepped, monkeypatch):
    def interrupted(work, chunks):
        if is_stepped:
            work(1)
        raise KeyboardInterrupt

    monkeypatch.setattr(vector, "available_threads", lambda: 3)
    envs = gym.make_vec("PandaMaze-v0", 30_000, size=3, maze_seeds=[1])
    envs.reset()
    monkeypatch.setattr(vector, "run_in_parallel", interrupted)
    with pytest.raises(KeyboardInterrupt):
        envs.step(envs.action_space.sample())
    assert set(envs.get_attr("elapsed_steps")) == {int(is_stepped)}


def test_a_step_leaves_the_signal_handler_alone():
    code = """
        import gymnasium as gym
        envs = gym.make_vec("panda_env:PandaMaze-v0", 20_000)
        import _signal
        signal.signal = _signal.signal = None
        envs.reset(seed=0)
        print(envs.step(envs.action_space.sample())[0].shape)
    """
    assert output_of(code) == "(20000, 8)"


def test_a_child_forked_while_a_thread_trains_and_another_compiles_trains_the_same():
    code = """
        from numba.core.compiler_lock import global_compiler_lock
        from panda_env._util.jit import kernel
        from panda_env.agents import train
        options = {"size": 4, "population": 20, "generations": 3}
        def trained():
            return [row | {"cpu_seconds": 0} for row in train(**options).history]
        expected, busy, forked = trained(), threading.Barrier(3), threading.Event()
        def pause(row, total):
            if row["generation"] == 1:
                busy.wait()
                forked.wait()
        def compile_slowly():
            with global_compiler_lock:
                busy.wait()
                time.sleep(0.2)
        threading.Thread(target=lambda: train(progress=pause, **options)).start()
        while not busy.n_waiting:
            time.sleep(0.01)
        threading.Thread(target=compile_slowly).start()
        busy.wait()
        if not (child := os.fork()):
            signal.alarm(60)
            with global_compiler_lock:
                pass
            os._exit(trained() != expected or kernel(lambda: 7)() != 7)
        forked.set()
        print(os.waitpid(child, 0)[1])
    """
    assert output_of(code) == "0"
