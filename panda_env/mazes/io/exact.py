"""Our own JSON form, which keeps any maze exactly.

Each row is a text. With thin walls a cell is a hex digit, whose bit `h` is set for a wall at
heading `h`; otherwise a square is `#` or `.`.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from panda_env._util.formats import check_version
from panda_env._util.stored_json import parse_json, shaped
from panda_env.errors import DamageError, InputError, MazeFormatError
from panda_env.mazes.cells import WALLS
from panda_env.mazes.io.ends import Ends, block_maze, check_size
from panda_env.mazes.io.walls import read_walls
from panda_env.mazes.maze import Maze, cell_bytes, has_thin_walls

FORMAT_VERSION = 1
_FORMAT = "panda-maze maze"
_SHAPE = {"thin_walls": bool, "start": [int, int], "goals": [[int, int]], "rows": [str]}
_HEX, _SQUARES = "0123456789abcdef", ".#"


def exact_text(maze: Maze) -> str:
    thin = has_thin_walls(maze)
    codes = cell_bytes(maze) & WALLS if thin else maze.blocked.view(np.uint8)
    symbols = np.frombuffer((_HEX if thin else _SQUARES).encode(), np.uint8)[codes]
    head = {"format": _FORMAT, "version": FORMAT_VERSION, "thin_walls": thin}
    fields = json.dumps({**head, "start": maze.start, "goals": maze.goals})[1:-1]
    rows = ",\n".join(f'  "{row.tobytes().decode()}"' for row in symbols)
    return f'{{\n {fields},\n "rows": [\n{rows}\n ]\n}}\n'


def maze_to_dict(maze: Maze) -> dict[str, Any]:
    return dict(json.loads(exact_text(maze)))


def maze_from_dict(data: Mapping[str, Any]) -> Maze:
    return read_exact(json.dumps(data, default=repr), Ends(None, ()))


def is_exact(text: str) -> bool:
    return '"thin_walls"' in text or f'"{_FORMAT}"' in text


def read_exact(text: str, ends: Ends) -> Maze:
    try:
        data = parse_json(text, {"version": object})
        check_version(data["version"], FORMAT_VERSION)
        shaped(data, _SHAPE)
    except InputError as error:
        raise MazeFormatError(
            "it is damaged: " * isinstance(error, DamageError) + str(error)
        ) from None
    rows, symbols = data["rows"], _HEX if data["thin_walls"] else _SQUARES
    check_size(len(rows), len(rows[0]) if rows else 0)
    for number, row in enumerate(rows):
        if len(row) != len(rows[0]) or row.strip(symbols):
            raise MazeFormatError(
                f"it is damaged: row {number} must be {len(rows[0])} of the symbols {symbols}"
            )
    if not data["goals"]:
        raise MazeFormatError("it is damaged: it lists no goal")
    table = bytes.maketrans(symbols.encode(), bytes(range(len(symbols))))
    codes = np.frombuffer("".join(rows).encode().translate(table), np.uint8).reshape(len(rows), -1)
    stored = Ends.given(data["start"], data["goals"])
    ends = Ends(ends.start or stored.start, ends.goals or stored.goals)
    if data["thin_walls"]:
        return read_walls(np.unpackbits(codes[..., None], axis=2, count=4, bitorder="little"), ends)
    return block_maze(codes == 1, ends)
