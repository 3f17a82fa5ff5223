"""A pygame window that shows frames and reports keys."""

import os
from contextlib import suppress

from panda_env._util.jit import Array
from panda_env.errors import InputError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import pygame

_INVISIBLE_DRIVERS = ("offscreen", "dummy")


class Window:
    """Once closed, by the person or the program, it ignores further frames."""

    def __init__(self, fps: int, title: str = "PandaMaze") -> None:
        with suppress(pygame.error):
            pygame.display.init()  # not pygame.init(), which would start the sound system
        chosen = os.environ.get("SDL_VIDEODRIVER")
        if not pygame.display.get_init() or (
            pygame.display.get_driver() in _INVISIBLE_DRIVERS and not chosen
        ):
            pygame.display.quit()
            raise InputError(
                "there is no display to open a window on: "
                'use `panda-maze record`, or render_mode="rgb_array"'
            )
        pygame.display.set_caption(title)
        self.is_open = True
        self._fps, self._clock = fps, pygame.time.Clock()

    def show(self, frame: Array) -> list[str]:
        """Show uint8 (height, width, 3) for 1 / fps seconds. Returns the keys pressed."""
        if not self.is_open:
            return []
        pygame.display.init()  # another environment may have closed the one display
        size = frame.shape[1], frame.shape[0]
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != size:
            screen = pygame.display.set_mode(size)
        screen.blit(pygame.image.frombuffer(frame.data, size, "RGB"), (0, 0))
        pygame.display.flip()
        self._clock.tick(self._fps)
        events = pygame.event.get()
        keys = [pygame.key.name(event.key) for event in events if event.type == pygame.KEYDOWN]
        if "escape" in keys or any(event.type == pygame.QUIT for event in events):
            self.close()
        return keys

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            pygame.display.quit()
