"""Sets of maze seeds: the named ones, and those that people type or pass."""

import itertools
import re
from collections.abc import Iterable, Sequence, Set, Sized

from panda_env._util.checks import whole_number
from panda_env.errors import InputError, flag_or_name

TRAIN_SEEDS = range(1, 21)
VALIDATION_SEEDS = range(500_001, 501_001)
TEST_SEEDS = range(1_000_001, 1_001_001)
NAMED_SETS = {"train": TRAIN_SEEDS, "validation": VALIDATION_SEEDS, "test": TEST_SEEDS}
ENDLESS = "endless"  # in place of a set

SEED_LIMIT = 2**53  # JavaScript and JSON hold every integer below this exactly
FIRST_DRAWN_SEED = 2**32  # endless sampling starts above every named set
MAX_LISTED_SEEDS = 10_000_000  # a range may be longer, as it is never expanded

Seeds = Iterable[int] | str


def check_seed(seed: object, name: str = "maze_seed") -> int:
    return whole_number(name, seed, 0, SEED_LIMIT - 1)


def is_endless(seeds: object) -> bool:
    return isinstance(seeds, str) and seeds.strip().lower() == ENDLESS


def as_seeds(seeds: Seeds, name: str = "maze_seeds") -> Sequence[int]:
    """A checked, non-empty range or tuple, from any collection or a string like `1-20,35`."""
    name = flag_or_name(name)
    if isinstance(seeds, str):
        seeds = _parse(seeds, name)
    if isinstance(seeds, range):
        if not seeds:
            raise InputError(f"{name} is empty: {seeds!r} holds no seed")
        for end in (seeds[0], seeds[-1]):
            check_seed(end, f"each of {name}")
        return seeds
    try:
        given = itertools.islice(seeds, MAX_LISTED_SEEDS + 1)
    except TypeError:
        raise InputError(f"{name} must be a range or a list of seeds, not {seeds!r}") from None
    sized = seeds if isinstance(seeds, Sized) else list(given)
    _check_count(len(sized), name)
    listed = [check_seed(seed, f"each of {name}") for seed in sized]
    return tuple(sorted(listed) if isinstance(seeds, Set) else listed)


def format_seeds(seeds: Sequence[int]) -> str:
    """The string that `as_seeds` reads back as the same seeds in the same order."""
    if isinstance(seeds, range) and seeds.step == 1:
        spans = [(seeds[0], seeds[-1])]
    else:
        groups = itertools.groupby(enumerate(seeds), lambda pair: pair[1] - pair[0])
        runs = ([seed for _, seed in group] for _, group in groups)
        spans = [(run[0], run[-1]) for run in runs]
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)


def _parse(text: str, name: str) -> Sequence[int]:
    if text.strip().lower() in NAMED_SETS:
        return NAMED_SETS[text.strip().lower()]
    spans = [_parse_span(part.strip(), name) for part in text.split(",") if part.strip()]
    if len(spans) == 1:
        return spans[0]
    _check_count(sum(map(len, spans)), name)
    return [seed for span in spans for seed in span]


def _parse_span(text: str, name: str) -> range:
    match = re.fullmatch(r"(\d{1,30})(?:\s*(?:-|–|\.\.)\s*(\d{1,30}))?", text)
    if match is None:
        raise InputError(
            f"cannot read {text!r} in {name}: give {', '.join(NAMED_SETS)} or a list like 1-20,35"
        )
    first, last = (check_seed(int(end or match[1]), f"each of {name}") for end in match.groups())
    if last < first:
        raise InputError(f"the range {text} in {name} runs backward: write {last}-{first}")
    return range(first, last + 1)


def _check_count(count: int, name: str) -> None:
    if count == 0:
        raise InputError(f"{name} is empty: give at least one seed")
    if count > MAX_LISTED_SEEDS:
        raise InputError(f"{name} lists more than {MAX_LISTED_SEEDS:,} seeds: give one range")


def parse_train_seeds(seeds: Seeds) -> str:
    """In the one spelling that equal lists of seeds share."""
    return ENDLESS if is_endless(seeds) else format_seeds(as_seeds(seeds, "train_seeds"))
