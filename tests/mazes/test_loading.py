import contextlib
import json
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps
from support import DATA, FORMS, ROOT

from panda_env import Maze, MazeFormatError, generate, load_maze, solve
from panda_env.mazes.io.ends import Ends
from panda_env.mazes.io.text import read_text

OTHERS = ROOT.parent / "shared" / "mazes"  # other people's mazes, which are not distributed
needs_others = pytest.mark.skipif(not OTHERS.is_dir(), reason="the public mazes are absent")
ROWS = ["#######", "S.#...#", "#.#.#.#", "#...#.G", "#######"]
DIGITS = [row.translate(str.maketrans("#.SG", "1045")) for row in ROWS]
ROUTE = [
    (1, 0),
    (1, 1),
    (2, 1),
    (3, 1),
    (3, 2),
    (3, 3),
    (2, 3),
    (1, 3),
    (1, 4),
    (1, 5),
    (2, 5),
    (3, 5),
    (3, 6),
]


def answers(folder):
    entries = json.loads((folder / "answers.json").read_text()) if folder.is_dir() else []
    kept = [entry for entry in entries if folder == DATA or entry["file"].startswith("public/")]
    return [pytest.param(folder, entry, id=entry["file"]) for entry in kept]


@pytest.mark.parametrize(("folder", "entry"), answers(DATA) + answers(OTHERS))
def test_a_sample_gives_its_answer(folder, entry, cli):
    for key, flags in (("length", []), ("diagonal_length", ["--diagonal"])):
        if key in entry:
            status, out, _ = cli("solve", folder / entry["file"], *entry["args"], *flags, "--json")
            assert status == 0
            assert json.loads(out)["length"] == pytest.approx(
                entry[key], rel=entry.get("tolerance", 1e-7)
            )


@needs_others
def test_all_lengths_of_a_moving_ai_scenario_match():
    lines = (OTHERS / "public/arena.map.scen").read_text().splitlines()[1:]
    assert len(lines) == 160
    for *_, x, y, goal_x, goal_y, length in map(str.split, lines):
        maze = load_maze(
            OTHERS / "public/arena.map", start=(int(y), int(x)), goal=(int(goal_y), int(goal_x))
        )
        assert solve(maze, diagonal=True).length == pytest.approx(float(length), abs=1e-4)


def joined(rows, between):
    return "\n".join(between.join(row) for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        *(
            joined(rows, between)
            for rows in (ROWS, DIGITS)
            for between in ("", " ", ",", ", ", ";", "\t")
        ),
        "\ufeff" + "\r\n".join(ROWS) + "\r\n\r\n",
        "\r".join(ROWS),
        "\n\n".join(DIGITS),
        "Maze number 1, by Kim\n\n" + "\n".join(ROWS),
        "A,B,C,D,E,F,G\n" + joined(DIGITS, ","),
        *(f"{header}\n" + "\n".join(ROWS) for header in ("5 7", "7 x 5", "5", "11 11")),
        "5 7\n" + joined(DIGITS, " "),
        joined(ROWS, ",").replace(".", ""),
        json.dumps(ROWS, indent=1),
        "Level one\n---------\n" + "\n".join(ROWS),
        "My maze;;;;;;\n;;;;;;\n" + joined(DIGITS, ";") + "\n;;;;;;\n",
        "\n".join(ROWS).lower().replace("#", "x"),
        "\n".join(ROWS).replace("#", "█").replace(".", " ").replace("S", "A").replace("G", "B"),
        "\n".join(ROWS).replace("S", " ").replace("G", ""),
        "\n".join("    " + row + "  " for row in ROWS),
        "\n".join('"' + '","'.join(row) + '"' for row in DIGITS),
        "\n".join(" ".join(f"{int(digit):.18e}" for digit in row) for row in DIGITS),
        "maze = " + str([list(map(int, row)) for row in DIGITS]).replace("], ", "],  # a row\n"),
        json.dumps([list(row) for row in ROWS], indent=2),
    ],
)
def test_a_text_as_people_save_it_gives_the_same_route(text, tmp_path):
    (path := tmp_path / "maze.txt").write_bytes(text.encode())
    assert solve(load_maze(path)).path == ROUTE


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", {}, "no maze"),
        ("\n".join(ROWS).replace("#.#.#", "#.#?#"), {}, r"'\?' at line 3, column 4.*`wall`"),
        (
            "\n".join(ROWS).replace("G", "S"),
            {},
            "line 2, column 1 and at line 4, column 7.*`start`",
        ),
        ("\n".join(ROWS).replace("G", "#"), {}, "`goal`"),
        ("\n".join(ROWS), {"start": (0, 0)}, "on a wall.*`start`"),
        ("\n".join(ROWS), {"goal": (1, 7)}, "outside.*`goal`"),
        ("\n".join(ROWS), {"goal": (-1, 0)}, "outside"),
        ("###\n# #\n###", {}, "0 openings"),
        (joined(DIGITS, ",").replace("0,0,0", "0,0", 1), {}, "line 2 has a row of 6"),
        ("n/a" + joined(DIGITS, ";")[1:], {}, "'n/a' at line 1, column 1"),
        ("q" + "\n".join(ROWS)[1:], {}, "'q' at line 1, column 1"),
        ("S,X,G\n,,\n,X,\n,,\n.,.,.", {}, "line 2 is empty inside"),
        ("P...\nS##G\n....", {}, "'P' at line 1"),
        ("[" * 100_000, {}, "too deep"),
        ("[[4, 0], [1, 5]", {}, "never closed"),
        ("[[4, 5], [__import__('os')]]", {}, "line 1"),
        ("type octile\nheight 100000\nwidth 100000\nmap\n", {}, "over the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_faulty_text_names_the_cause(text, options, cause, tmp_path):
    (path := tmp_path / "maze.txt").write_text(text)
    with pytest.raises(MazeFormatError, match=cause):
        load_maze(path, **options)


PIECES = [
    *"01 45#.SGX\n\n\n,;\t[]()\"'|-o+?é",
    "o---o",
    "+---+\n",
    "| S |",
    "[[",
    "type octile\n",
    "height 1\nwidth 2\nmap\n",
]


@settings(max_examples=1000)
@given(st.one_of(st.text(), st.lists(st.sampled_from(PIECES), max_size=40).map("".join)))
def test_any_text_is_a_maze_or_a_format_error(text):
    with contextlib.suppress(MazeFormatError):
        maze = read_text(text, Ends(None, ()))
        assert not any(maze.blocked[end] for end in (maze.start, *maze.goals))


def test_a_moving_ai_map_blocks_all_but_ground_and_swamp(tmp_path):
    (path := tmp_path / "a.map").write_text("type octile\nheight 2\nwidth 4\nmap\n.T@W\nGS..\n")
    assert load_maze(path, start=(0, 0), goal=(1, 3)).to_grid().tolist() == [
        [0, 1, 1, 1],
        [0, 0, 0, 0],
    ]


@pytest.mark.parametrize("form", ["transparent", "turned", "palette", "sixteen bits", "pale"])
def test_a_picture_in_any_mode_is_the_same_maze(form, tmp_path):
    grid, path = generate((5, 8), 2).to_grid(), tmp_path / "maze.png"
    grey, exif = Image.fromarray(255 - 255 * grid), Image.Exif()
    exif[0x0112] = 6 if form == "turned" else 1
    pictures = {
        "transparent": Image.fromarray(np.dstack([0 * grid] * 3 + [255 * grid])),
        "turned": grey.transpose(Image.Transpose.ROTATE_90),
        "palette": grey.convert("P"),
        "sixteen bits": Image.fromarray(np.where(grid, 9000, 60000).astype(np.uint16)),
        "pale": Image.fromarray(255 - 100 * grid),
    }
    pictures[form].save(path, exif=exif)
    assert load_maze(path, threshold=200 if form == "pale" else 128) == Maze.from_grid(grid)


def test_the_floor_may_be_the_colour_of_the_start(tmp_path):
    grid = generate(5, 2).to_grid()
    Image.fromarray(np.array([(20, 20, 60), (250, 200, 0)], np.uint8)[grid]).save(
        tmp_path / "dark.png"
    )
    assert load_maze(
        tmp_path / "dark.png", start=(1, 0), goal=(9, 10), floor="start"
    ) == Maze.from_grid(grid)


def on_a_page():
    walls = generate(12, 3).to_grid().repeat(8, axis=0).repeat(8, axis=1)
    return ImageOps.expand(Image.fromarray(255 - 255 * walls), 40, 255)


@pytest.mark.parametrize("ends", [{}, {"start": (52, 52), "goal": (228, 228)}])
@pytest.mark.parametrize("extras", ["frame", "rule", "caption", "desk frame rule caption"])
def test_what_surrounds_a_maze_is_no_way_round_it(extras, ends, tmp_path):
    (picture := on_a_page()).save(tmp_path / "plain.png")
    pen = ImageDraw.Draw(picture)
    drawings = {
        "desk": lambda: pen.rectangle((0, 0, 279, 279), width=5, outline=40),
        "frame": lambda: pen.rectangle((9, 9, 270, 270), width=2, outline=0),
        "rule": lambda: pen.line((15, 255, 262, 256), fill=0),
        "caption": lambda: pen.text((100, 20), "Maze 3", fill=0),
    }
    for extra in extras.split():
        drawings[extra]()
    picture.save(tmp_path / "page.png")
    plain, page = (solve(load_maze(tmp_path / name, **ends)) for name in ("plain.png", "page.png"))
    assert page.path == plain.path


def test_the_wall_of_a_room_with_obstacles_is_no_frame(tmp_path):
    pen = ImageDraw.Draw(picture := ImageOps.expand(Image.new("L", (96, 96), 255), 2, 0))
    pen.line([(30, 20), (60, 20), (60, 80), (30, 80)], fill=0)
    picture.save(tmp_path / "room.png")
    assert (
        solve(load_maze(tmp_path / "room.png", start=(50, 10), goal=(50, 90))).length == 80 + 2 * 31
    )


def test_walls_that_are_too_pale_for_the_threshold_raise_a_warning(tmp_path):
    grey = np.array(on_a_page())
    grey[::30] = np.maximum(grey[::30], 170)
    Image.fromarray(grey).save(tmp_path / "pale.png")
    with pytest.warns(UserWarning, match="`threshold` 200"):
        load_maze(tmp_path / "pale.png", start=(52, 52), goal=(228, 228))


def test_a_damaged_picture_says_so():
    with pytest.raises(MazeFormatError, match="damaged"):
        load_maze(FORMS / "cut_off.png")


@pytest.mark.parametrize("side", [10_000, 100_000])
def test_a_huge_picture_is_refused_from_its_header(side, tmp_path):
    Image.new("1", (1, 1)).save(path := tmp_path / "huge.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(MazeFormatError, match="limit"):
        load_maze(path)
