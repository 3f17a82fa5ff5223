"""Coloured patches in a picture, which may mark the ends of its maze."""

import functools
import math
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from panda_env._util.jit import Array
from panda_env.mazes.cells import Position
from panda_env.mazes.io.ends import Ends
from panda_env.mazes.io.measures import Box, box_of, grown, region_sizes, usual_width
from panda_env.mazes.io.pixels import colours_in, pixels_where

_VIVID = 60  # the least spread of a patch's channels, and its distance from walls and floor
_SPECK = 0.1  # of the largest patch
_MOST_PATCHES = 100
_CORNERS_TOO = np.ones((3, 3))


class Patch(NamedTuple):
    box: Box
    pixels: Array  # within the box, with any dark rim or letter
    middle: Position
    hue: str  # "red", "green" or "other"

    def covers(self, position: Position) -> bool:
        row, col = position[0] - self.box[0].start, position[1] - self.box[1].start
        rows, cols = self.pixels.shape
        return 0 <= row < rows and 0 <= col < cols and bool(self.pixels[row, col])


def find_patches(picture: Image.Image, blocked: Array) -> list[Patch]:
    """The compact spots whose colour is vivid, and no blend of the walls' and the floor's."""
    if Image.getmodebase(picture.mode) == "L" and picture.mode != "P":
        return []
    vivid = pixels_where(picture, _is_vivid)
    if not vivid.any() or not blocked.any():
        return []
    wall, floor = _usual_colours(picture, blocked)
    vivid &= pixels_where(picture, lambda colours: _is_no_blend(colours, wall, floor))
    if not vivid.any():
        return []
    labels, count = _spots(picture, vivid)
    sizes, boxes = region_sizes(labels, count)[1:], ndimage.find_objects(labels)
    passage = usual_width(~blocked[box_of(blocked)])
    patches: list[Patch] = []
    wall_colours: list[Array] = []
    for index in np.argsort(-sizes, kind="stable")[:_MOST_PATCHES].tolist():
        largest = patches[0].pixels.sum() if patches else 0
        if sizes[index] < max(_SPECK * largest, min(passage, 6)):
            break
        short, long = sorted(labels[boxes[index]].shape)
        box = grown(boxes[index], 2 + short // 4, blocked.shape)
        pixels, colours = labels[box] == index + 1, colours_in(picture, *box)
        colour = np.median(colours[pixels], axis=0)
        if any(math.dist(colour, other) < _VIVID for other in wall_colours):
            continue
        patch = _patch(box, pixels, colours, wall, blocked[box])
        is_line = long > max(3 * short, 2 * passage) or 4 * sizes[index] < short * long
        # One that is wider than a passage may hide a wall, or be one, unless it is plain and alone.
        beside = ndimage.binary_dilation(patch.pixels) & ~patch.pixels & blocked[box]
        is_alone = not beside.any() and sizes[index] >= 0.7 * short * long
        if not is_line and (short <= 1.25 * passage + 1 or is_alone):
            patches += [patch] * _is_open(patch, blocked[box])
        elif blocked[box][pixels].mean() > 0.5:
            wall_colours.append(colour)
    return sorted(patches, key=lambda patch: patch.middle)


def erased(blocked: Array, patches: list[Patch]) -> Array:
    cleared = blocked.copy() if patches else blocked
    for patch in patches:
        cleared[patch.box] &= ~patch.pixels
    return cleared


def marked_ends(patches: list[Patch], given: Ends) -> Ends:
    """`given`, with what it lacks filled in where the patches leave no doubt."""
    others = [patch for patch in patches if not any(map(patch.covers, given.known))]
    greens, reds = ([p.middle for p in others if p.hue == hue] for hue in ("green", "red"))
    middles = [patch.middle for patch in others]
    if len(middles) == 1 and not given.unknown:
        return Ends(given.start or middles[0], given.goals or (middles[0],))
    if reds and len(greens) <= 1 and len(greens + reds) == len(middles) and len(reds + greens) != 2:
        starts, goals = (greens, reds) if greens or len(reds) == 1 else ([], [])
    elif len(middles) <= 2:
        middles.sort(key=lambda middle: middle in reds)
        starts, goals = middles[:1], middles[1:]
    else:
        return given
    return Ends(given.start or next(iter(starts), None), given.goals or tuple(goals))


def _patch(box: Box, pixels: Array, colours: Array, wall: Array, blocked: Array) -> Patch:
    colour = np.median(colours[pixels], axis=0)
    # JPEG smears a colour on to the walls beside it.
    is_nearer = np.square(colours - colour).sum(axis=2) <= np.square(colours - wall).sum(axis=2)
    pixels = pixels & is_nearer if is_nearer[pixels].any() else pixels
    strokes = ndimage.label(blocked & ~pixels, _CORNERS_TOO)[0]
    # A rim, or a letter on it, spans its centre, and does not run on as a wall does.
    walls, centre = _on_border(strokes), np.argwhere(pixels).mean(axis=0)
    for label, spans in enumerate(ndimage.find_objects(strokes), start=1):
        is_over = all(span.start <= at < span.stop for span, at in zip(spans, centre, strict=True))
        if is_over and label not in walls:
            pixels = pixels | (strokes == label)
    pixels = ndimage.binary_fill_holes(pixels)
    places = np.argwhere(pixels)
    row, col = places[np.square(places - places.mean(axis=0)).sum(axis=1).argmin()].tolist()
    red, green, blue = colour
    hue = "other"
    if red > green + _VIVID > blue and red - blue > 2 * abs(green - blue):
        hue = "red"
    elif green > max(red + _VIVID, blue):
        hue = "green"
    return Patch(box, pixels, (box[0].start + row, box[1].start + col), hue)


def _is_open(patch: Patch, blocked: Array) -> bool:
    """Whether a way leads off the patch, with no rest of its rim across it."""
    regions = ndimage.label(patch.pixels | ~blocked)[0]
    return bool(np.isin(regions[patch.pixels], _on_border(regions)).all())


def _on_border(labels: Array) -> Array:
    return np.append(labels[[0, -1]], labels[:, [0, -1]])


def _spots(picture: Image.Image, vivid: Array) -> tuple[Array, int]:
    """Labels by which a spot stays apart from a wall or a spot of another hue that it touches."""
    green, blue = (
        pixels_where(picture, functools.partial(_leads_in, channel)) for channel in (1, 2)
    )
    labels, count = np.zeros(vivid.shape, np.int32), 0
    for hue in (green, blue, ~green & ~blue):
        more, found = ndimage.label(vivid & hue, _CORNERS_TOO)
        np.add(more, count, out=labels, where=more > 0)
        count += found
    return labels, count


def _leads_in(channel: int, colours: Array) -> Array:
    others = np.maximum(colours[..., 0], colours[..., 3 - channel])
    return np.asarray(colours[..., channel] > others + np.int16(_VIVID // 2))


def _is_vivid(colours: Array) -> Array:
    red, green, blue = np.moveaxis(colours, 2, 0)
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return np.asarray(spread > _VIVID)


def _is_no_blend(colours: Array, wall: Array, floor: Array) -> Array:
    offsets, axis = colours - wall, floor - wall
    along = (offsets @ axis / max(axis @ axis, 1)).clip(-1, 1)
    return np.asarray(np.square(offsets - along[..., None] * axis).sum(axis=2) > _VIVID**2)


def _usual_colours(picture: Image.Image, blocked: Array) -> tuple[Array, Array]:
    """Those of the walls and of the floor, on some rows of the picture."""
    rows, cols = box_of(blocked)
    chosen = np.unique(np.linspace(rows.start, rows.stop - 1, 200).astype(int)).tolist()
    colours = np.concatenate([colours_in(picture, slice(row, row + 1), cols) for row in chosen])
    is_wall = blocked[chosen, cols]
    # Walls line the passages, whereas a dark window may be larger than all of them.
    is_lining = is_wall & ~ndimage.minimum_filter1d(is_wall, 5, axis=1)
    wall = np.median(colours[is_lining if is_lining.any() else is_wall], axis=0)
    floor = np.full(3, 255) if is_wall.all() else np.median(colours[~is_wall], axis=0)
    return wall.astype(np.float32), floor.astype(np.float32)
