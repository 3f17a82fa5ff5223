"""The disk cache of compiled kernels, in which a file is named after all that decides its code.

Numba's own cache watches only a kernel's source file, though the machine code also holds whatever
the kernel calls or reads. It also numbers its files in an index that it writes without a lock, so
processes with other processors or versions can end up with each other's code.
"""

import functools
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

from panda_env._util.files import atomic_path
from panda_env.errors import InputError

_PACKAGE = Path(__file__).parent.parent
_CHECKSUM_BYTES = 32
_LOCK_SECONDS = 120  # after which its holder is taken to be suspended


class CacheEntry(NamedTuple):
    """A kernel's file. Where no folder is writable, nothing is kept."""

    kernel: str  # its name, and the versions of Python and of the libraries
    source: str
    target: str  # its arguments' types, the processor and the compiler's settings

    @classmethod
    def of(cls, function: FunctionType, versions: object, source: object, target: object) -> Self:
        # Bytecode and NumPy's reprs differ by version, so each setup has a `source` of its own.
        setup = digest((sys.version, np.__version__, versions))
        return cls(f"{_name(function)}.{setup}", digest(source), digest(target))

    def read(self) -> bytes | None:
        """None for a damaged file too, whose machine code could do anything."""
        for folder in _folders():
            with suppress(OSError):
                stored = (folder / self._file).read_bytes()
                if stored == _with_checksum(content := stored[_CHECKSUM_BYTES:]):
                    return content
        return None

    def write(self, content: bytes) -> None:
        if (folder := cache_folder()) is None:
            return
        with suppress(OSError, InputError):  # a full disk only costs the next start its time
            for other in folder.glob(f"{self.kernel}-*.nbc"):
                if not other.name.startswith(f"{self.kernel}-{self.source}-"):  # before an edit
                    other.unlink(missing_ok=True)
            with atomic_path(folder / self._file) as scratch:
                scratch.write_bytes(_with_checksum(content))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other process that compiles this kernel. Without a lock, both compile it."""
        with ExitStack() as stack:
            if folder := cache_folder():
                # A timeout is an OSError, and the import fails once the main thread has ended.
                with suppress(OSError, RuntimeError):
                    import filelock

                    lock = filelock.FileLock(folder / f"{self.kernel}.lock", _LOCK_SECONDS)
                    stack.enter_context(lock)
            yield

    @property
    def _file(self) -> str:
        return f"{'-'.join(self)}.nbc"


def _with_checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest() + content


def cache_folder() -> Path | None:
    """The folder that compiled kernels are written into."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def may_be_cached(function: FunctionType) -> bool:
    """Whether any code of this name is kept. To know if it fits takes Numba's import."""
    with suppress(OSError):
        return any(any(folder.glob(f"{_name(function)}.*.nbc")) for folder in _folders())
    return False


@functools.cache
def _folders() -> list[Path]:
    """Each is read, so a cache that was filled for an image serves users who cannot write there."""
    own = f"panda_maze_{digest(str(_PACKAGE))}"  # or two installations would delete each other's
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen).absolute() / own]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return [
        folder for folder in (_PACKAGE / "__pycache__", Path(home, own)) if folder.is_absolute()
    ]


def _name(function: FunctionType) -> str:
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__.strip('<>')}"


def digest(value: object) -> str:
    return hashlib.sha256("\n".join(_describe(value, set())).encode()).hexdigest()[:16]


def _describe(value: Any, seen: set[FunctionType]) -> Iterator[str]:
    """All that the compiler sees of a value. It is read from memory: files may have changed."""
    parts: Any = ()
    if isinstance(value, FunctionType):
        yield f"{value.__module__}.{value.__qualname__}"
        if value not in seen and not value.__module__.startswith(("numba.", "numpy.")):
            seen.add(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = value.__code__, value.__defaults__, cells, vars(value), globals_of(value)
    elif isinstance(value, CodeType):
        arguments = value.co_varnames[: value.co_argcount]
        parts = value.co_code, value.co_consts, value.co_names, arguments
    elif isinstance(value, np.ndarray):
        parts = value.dtype, value.shape, value.tobytes()
    elif isinstance(value, type):  # the order of a named tuple's fields is in the machine code
        yield f"{value.__module__}.{value.__qualname__}"
        parts = [getattr(value, name, None) for name in ("_fields", "_field_defaults")]
    elif isinstance(value, tuple | list | dict | frozenset):
        yield f"{type(value).__name__} {len(value)} {getattr(value, '_fields', '')}"
        parts = value.items() if isinstance(value, dict) else value
        parts = sorted(parts, key=repr) if isinstance(value, frozenset) else parts
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif hasattr(value, "fingerprint"):  # a kernel
        parts = value.fingerprint
    elif hasattr(value, "__wrapped__"):  # an intrinsic
        parts = [value.__wrapped__]
    elif hasattr(value, "types"):  # the type of a tuple
        parts = getattr(value, "instance_class", None), value.types
    else:
        yield repr(value)
    for part in parts:
        yield from _describe(part, seen)


def globals_of(function: FunctionType) -> dict[str, Any]:
    """The globals that it names, and what it may read from those that are modules of ours."""
    names = list(dict.fromkeys(_names_in(function.__code__)))
    found = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for value in (waiting := list(found.values())):  # which grows meanwhile
        if isinstance(value, ModuleType) and value.__name__.startswith("panda_env"):
            for name in names:
                if name in vars(value) and (key := f"{value.__name__}.{name}") not in found:
                    found[key] = vars(value)[name]
                    waiting.append(found[key])
    return found


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
