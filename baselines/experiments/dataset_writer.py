"""The script that writes a dataset's episodes, in a process of its own: `dataset_writer.py FOLDER`.

h5py ignores some failed writes and then crashes, which must not end the caller. Standard input has
pickles: Minari's storage, lists of episodes, and `None`. If the input ends before `None`, the
caller was stopped or killed, and the unfinished FOLDER is removed. An error goes to standard error.
"""

import os
import pickle
import shutil
import signal
import sys


def main() -> None:
    sys.excepthook = lambda kind, error, traceback: _fail(error)
    sys.unraisablehook = lambda ignored: _fail(ignored.exc_value)
    for each in (signal.SIGINT, signal.SIGTERM):  # outlive the caller, to clean up after it
        signal.signal(each, signal.SIG_IGN)
    try:
        storage = pickle.load(sys.stdin.buffer)
        while (episodes := pickle.load(sys.stdin.buffer)) is not None:
            storage.update_episodes(episodes)
    except (EOFError, pickle.UnpicklingError):
        shutil.rmtree(sys.argv[1], ignore_errors=True)
        raise


def _fail(error: BaseException | None) -> None:
    try:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)  # before h5py closes the file


if __name__ == "__main__":
    main()
