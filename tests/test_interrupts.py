"""Ctrl-C and forks, at the moments when they would be lost or would hang."""

import os
import signal
import textwrap

import pytest
from support import run_python

from panda_env._util.interrupts import ctrl_c_held

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and forks")
PRELUDE = """
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(120)
def press():
    signal.raise_signal(signal.SIGINT)
"""


def output_of(code):
    return run_python(PRELUDE + textwrap.dedent(code))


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


def test_ctrl_c_as_a_thread_of_the_pool_starts_does_not_hang_the_exit():
    code = """
        from panda_env._util.threads import run_in_parallel
        start, done = threading.Thread.start, []
        threading.Thread.start = lambda thread: (start(thread), press())
        try:
            run_in_parallel(done.append, 2)
        except KeyboardInterrupt:
            print("stopped", sorted(done))
    """
    assert output_of(code) == "stopped [0, 1]"


@pytest.fixture
def handle_ctrl_c():
    before = signal.getsignal(signal.SIGINT)
    yield lambda handler: signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGINT, before)


def press_thrice(survived):
    with ctrl_c_held():
        for press in range(3):
            signal.raise_signal(signal.SIGINT)
            survived.append(press)


def test_a_second_ctrl_c_does_not_wait(handle_ctrl_c):
    handle_ctrl_c(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        press_thrice(survived := [])
    assert survived == [0]


def test_a_programs_own_handler_is_left_alone(handle_ctrl_c):
    events = []
    handle_ctrl_c(lambda *_: events.append("handled"))
    press_thrice(events)
    assert events == ["handled", 0, "handled", 1, "handled", 2]


def test_a_child_forked_while_a_thread_trains_and_another_compiles_trains_the_same():
    code = """
        import time
        from numba.core.compiler_lock import global_compiler_lock
        from panda_env.agents import train
        options = {"size": 4, "population": 20, "generations": 3}
        expected, busy, forked = train(**options).history, threading.Barrier(3), threading.Event()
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
                os._exit(train(**options).history != expected)
        forked.set()
        print(os.waitpid(child, 0)[1])
    """
    assert output_of(code) == "0"
