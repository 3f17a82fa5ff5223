"""The table of generators, those of them that draw from SplitMix64, and braiding.

Each carves into fully walled `cells`, uint8 (rows * cols,), drawing from a SplitMix64 `stream`. A
seed's maze never changes, so neither may the order of any draw here.
"""

from panda_env._util.jit import Array, inline, lean_kernel
from panda_env.mazes.cells import COL_STEP, EAST, NORTH, ROW_STEP, SOUTH, WALLS, WEST
from panda_env.mazes.generation.rng import draw_below, shuffle

GENERATORS = ("backtracker", "binary-tree", "kruskal", "prim", "wilson")
BACKTRACKER, _BINARY_TREE, _KRUSKAL, _PRIM, _WILSON = range(len(GENERATORS))


@lean_kernel
def carve(
    generator: int, cells: Array, rows: int, cols: int, stream: Array, scratch: Array
) -> None:
    """Run any generator but the backtracker. `scratch` has eight int32 a cell."""
    if generator == _BINARY_TREE:
        carve_binary_tree(cells, rows, cols, stream)
    elif generator == _KRUSKAL:
        carve_kruskal(cells, rows, cols, stream, scratch)
    elif generator == _PRIM:
        carve_prim(cells, rows, cols, stream, scratch)
    elif generator == _WILSON:
        carve_wilson(cells, rows, cols, stream, scratch)


@inline
def _beyond(cell: int, heading: int, cols: int) -> int:
    return int(cell + ROW_STEP[heading] * cols + COL_STEP[heading])


@inline
def _open(cells: Array, cell: int, heading: int, cols: int) -> None:
    cells[cell] &= WALLS ^ 1 << heading
    cells[_beyond(cell, heading, cols)] &= WALLS ^ 1 << (heading ^ 2)


@inline
def _inward(cell: int, rows: int, cols: int) -> int:
    """A bit for each heading at which the cell has a neighbour."""
    row, col = cell // cols, cell % cols
    return (row > 0) | (col < cols - 1) << 1 | (row < rows - 1) << 2 | (col > 0) << 3


@inline
def _count(headings: int) -> int:
    return (headings & 1) + (headings >> 1 & 1) + (headings >> 2 & 1) + (headings >> 3 & 1)


@lean_kernel
def _pick(stream: Array, headings: int) -> int:
    """One of the set bits, uniformly."""
    for _ in range(draw_below(stream, _count(headings))):
        headings &= headings - 1
    return _count((headings & -headings) - 1)


@lean_kernel
def carve_binary_tree(cells: Array, rows: int, cols: int, stream: Array) -> None:
    """Each cell opens north or west. North or east would give every seed the same route."""
    for cell in range(1, rows * cols):
        choices = _inward(cell, rows, cols) & (1 << NORTH | 1 << WEST)
        _open(cells, cell, _pick(stream, choices), cols)


@inline
def _root(parents: Array, cell: int) -> int:
    while parents[cell] != cell:
        parents[cell] = parents[parents[cell]]
        cell = parents[cell]
    return cell


@lean_kernel
def carve_kruskal(cells: Array, rows: int, cols: int, stream: Array, scratch: Array) -> None:
    """Take the walls in random order, and open those that join two separate parts."""
    parents, walls = scratch[: rows * cols], scratch[rows * cols :]
    count = 0
    for cell in range(rows * cols):
        parents[cell] = cell
        for heading in (EAST, SOUTH):
            if _inward(cell, rows, cols) >> heading & 1:
                walls[count] = cell * 4 + heading
                count += 1
    shuffle(stream, walls[:count])
    for wall in walls[:count]:
        cell, heading = wall >> 2, wall & 3
        here, there = _root(parents, cell), _root(parents, _beyond(cell, heading, cols))
        if here != there:
            parents[max(here, there)] = min(here, there)
            _open(cells, cell, heading, cols)


@lean_kernel
def carve_prim(cells: Array, rows: int, cols: int, stream: Array, scratch: Array) -> None:
    """Grow from a random cell, joining a random cell of the frontier each time."""
    outside, waiting, inside = 0, 1, 2
    status, frontier = scratch[: rows * cols], scratch[rows * cols :]
    status[:] = outside
    frontier[0] = draw_below(stream, rows * cols)
    count = 1
    while count:
        index = draw_below(stream, count)
        cell = frontier[index]
        count -= 1
        frontier[index] = frontier[count]
        status[cell] = inside
        inward, joins = _inward(cell, rows, cols), 0
        for heading in range(4):
            if inward >> heading & 1:
                neighbour = _beyond(cell, heading, cols)
                joins |= (status[neighbour] == inside) << heading
                if status[neighbour] == outside:
                    status[neighbour] = waiting
                    frontier[count] = neighbour
                    count += 1
        if joins:
            _open(cells, cell, _pick(stream, joins), cols)


@lean_kernel
def carve_wilson(cells: Array, rows: int, cols: int, stream: Array, last_exit: Array) -> None:
    """Join loop-erased random walks, which makes every spanning tree equally likely."""
    in_tree = -1
    last_exit[: rows * cols] = 0
    last_exit[rows // 2 * cols + cols // 2] = in_tree  # walks find the middle soonest
    for first in range(rows * cols):
        cell, row, col = first, first // cols, first % cols
        while last_exit[cell] != in_tree:
            heading = draw_below(stream, 4)
            if 0 <= row + ROW_STEP[heading] < rows and 0 <= col + COL_STEP[heading] < cols:
                last_exit[cell] = heading  # overwriting an earlier exit erases the loop
                row += ROW_STEP[heading]
                col += COL_STEP[heading]
                cell = row * cols + col
        cell = first
        while last_exit[cell] != in_tree:
            heading, last_exit[cell] = last_exit[cell], in_tree
            _open(cells, cell, heading, cols)
            cell = _beyond(cell, heading, cols)


@inline
def _is_dead_end(cells: Array, cell: int) -> bool:
    return _count(cells[cell] & WALLS) == 3


@lean_kernel
def open_dead_ends(
    cells: Array, rows: int, cols: int, fraction: float, stream: Array, dead_ends: Array
) -> None:
    """Open a wall in random dead ends until `fraction` of them are dead ends no more."""
    count = 0
    for cell in range(rows * cols):
        dead_ends[count] = cell
        count += _is_dead_end(cells, cell)
    shuffle(stream, dead_ends[:count])
    to_open = int(fraction * count + 0.5)
    for cell in dead_ends[:count]:
        if to_open > 0 and _is_dead_end(cells, cell):
            heading = _pick(stream, cells[cell] & _inward(cell, rows, cols))
            to_open -= 1 + _is_dead_end(cells, _beyond(cell, heading, cols))
            _open(cells, cell, heading, cols)
