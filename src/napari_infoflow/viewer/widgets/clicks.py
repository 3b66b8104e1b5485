"""Picking agents by clicking on them in the viewer."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject

from .page import Page

DRAG = 4  # screen pixels, past which a press moves the view instead of picking


class Clicks(QObject):
    """While it is `active`, hands the position of each click in the viewer to `action`."""

    def __init__(self, page: Page, action: Callable[[Any], None]) -> None:
        super().__init__(page)
        self._page, self._action = page, action
        page.left.connect(self.stop)

    @property
    def active(self) -> bool:
        return self._click in self._page.viewer.mouse_drag_callbacks

    def start(self) -> None:
        viewer = self._page.viewer
        if viewer.layers.selection.active is not None:
            viewer.layers.selection.active.mode = "pan_zoom"  # or the click would paint
        if not self.active:
            viewer.mouse_drag_callbacks.append(self._click)

    def stop(self) -> None:
        if self.active:
            self._page.viewer.mouse_drag_callbacks.remove(self._click)

    def _click(self, _: Any, event: Any) -> Iterator[None]:
        world, start = event.position, np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        if self.active and np.abs(np.array(event.pos) - start).max() <= DRAG:
            self._page.attempt(partial(self._action, world))
