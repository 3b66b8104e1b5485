"""The one dock, with a page for each step, and the menu entries that lead to it."""

from pkgutil import resolve_name
from typing import Any

from napari.components import ViewerModel
from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import (
    QButtonGroup,
    QMainWindow,
    QOpenGLWidget,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from ...pipeline.warming import warm_up
from .jobs import JobRunner
from .opening import Opener
from .page import Page
from .parts import Message, Panel, column, side_by_side
from .state import State

TITLE = "InfoFlow"
WIDTH = 370
# Each page's tab and class, by its name in the menu. A page is built when it is first opened.
PAGES = {
    "Analyse movie": ("Analyse", "analyse:AnalysePage"),
    "Flow": ("Flow", "flow:FlowPage"),
    "Cells": ("Cells", "cells:CellsPage"),
    "Influence": ("Influence", "influence:InfluencePage"),
    "Modes": ("Modes", "modes:ModesPage"),
    "Save": ("Save", "saving:SavePage"),
    "Fronts and waves": ("Fronts and waves", "assays:AssaysPage"),
    "Alignment": ("Alignment", "alignment:AlignmentPage"),
    "Batch": ("Batch", "batch:BatchPage"),
    "Simulate": ("Simulate", "simulate:SimulatePage"),
}
FIRST_ROW = 6  # of tabs: the steps of one analysis
TAB_STYLE = (
    "QPushButton { padding: 4px 3px; } QPushButton:checked { background: #4a62c8; color: white; }"
)


class Workbench(QWidget):
    """Tabs, then a scrolling column of the shared rows and one page, then any progress."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.viewer, self.state = viewer, State(viewer, self)
        self.pages: dict[str, Page] = {}
        self.page: Page | None = None
        self.tabs = QButtonGroup(self)
        for number, (text, _) in enumerate(PAGES.values()):
            self.tabs.addButton(tab := QPushButton(text, self), number)
            tab.setCheckable(True)
            tab.setStyleSheet(TAB_STYLE)
        self.rows, self._footer, self._area = Panel(), Panel(), QScrollArea()
        self.opener = self.rows.add(Opener(self.state))
        self.rows.add(self.state.movie)
        self.rows.add(self.state.choice)
        self.notice = self.rows.add(Message())
        self._footer.add(self.opener.progress)
        self._unplaced = QWidget(self)  # holds the shared forms whose page is not built yet
        self._unplaced.hide()
        for form in (self.state.flow_form, self.state.cells_form, self.state.route_form):
            form.setParent(self._unplaced)
        self._lay_out()

        self._revealed: QWidget = self.rows
        self._scroll_soon = QTimer(self)  # once it has been laid out
        self._scroll_soon.setSingleShot(True)
        self._scroll_soon.timeout.connect(self._scroll)
        self.tabs.idClicked.connect(self._open_tab)
        self.state.turning.connect(self.open)
        self.state.revealing.connect(self._reveal)
        self.state.changed.connect(self._mark_outdated)
        viewer.layers.events.removing.connect(self._claim_canvas)

    def open(self, name: str) -> Any:
        """Turn to the page of this name, and return it."""
        if name not in self.pages:
            self.add_page(name, resolve_name(f"{__package__}.{PAGES[name][1]}")(self.state))
        page = self.pages[name]
        if self.page not in (None, page):
            self._leave()
        self.page = page
        for other in self.pages.values():
            other.setVisible(other is page)
        shared = {"open": self.opener, "movie": self.state.movie, "data": self.state.choice}
        for part, rows in (shared | {"signal": self.state.choice.form}).items():
            rows.setVisible(part in page.uses)
        if name in PAGES:
            self.tabs.buttons()[list(PAGES).index(name)].setChecked(True)
        self._area.ensureVisible(0, 0)
        self.state.refresh()
        return page

    def add_page(self, name: str, page: Page) -> None:
        self.pages[name] = self.rows.add(page)
        self._footer.add(page.progress)

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 600)

    def hideEvent(self, event: QHideEvent | None) -> None:
        """Work goes on behind another tab, but ends when the dock or the window closes."""
        if not self._main_window().isVisible() or not self.isVisibleTo(self.parentWidget()):
            self._leave()
            for runner in self.findChildren(JobRunner):
                runner.stop()

    def _lay_out(self) -> None:
        inside = QWidget()
        layout = QVBoxLayout(inside)
        layout.setContentsMargins(4, 4, 4, 4)
        layout.addWidget(self.rows)
        layout.addStretch()
        self._area.setWidget(inside)
        self._area.setWidgetResizable(True)
        self._area.setFrameShape(QScrollArea.Shape.NoFrame)
        self._area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        tabs = self.tabs.buttons()
        rows = side_by_side(*tabs[:FIRST_ROW]), side_by_side(*tabs[FIRST_ROW:])
        column(self, *rows, self._area, self._footer)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.setMinimumWidth(WIDTH)

    def _leave(self) -> None:
        if self.page is not None:
            self.page.left.emit()
        self.opener.say("")

    def _open_tab(self, number: int) -> None:
        self.open(list(PAGES)[number])

    def _mark_outdated(self) -> None:
        self.notice.complain(self.state.outdated() if self.page and self.page.uses else "")

    def _reveal(self, widget: QWidget) -> None:
        self._revealed = widget
        self._scroll_soon.start(50)

    def _scroll(self) -> None:
        """Of something that is taller than the dock, the top."""
        if self._revealed.isVisible():
            top = self._revealed.mapTo(self.rows, self._revealed.rect().topLeft()).y()
            for place in (top + self._revealed.height(), top):
                self._area.ensureVisible(0, place, 0, 8)

    def _main_window(self) -> QWidget:
        """Also for a floating dock, which is a window of its own."""
        top: QWidget = self
        while parent := top.parentWidget():
            top = parent
        return top

    def _claim_canvas(self) -> None:
        """napari 0.10 frees a removed layer in whichever OpenGL context is current.

        After any label has been repainted that is the window's, and the next drawing crashes,
        also without a plugin.
        """
        window = self._main_window()
        centre = window.centralWidget() if isinstance(window, QMainWindow) else None
        if centre and (canvas := centre.findChild(QOpenGLWidget)):
            canvas.makeCurrent()


def open_workbench(viewer: Any, name: str) -> Workbench:
    """Show the viewer's workbench on the page of this name."""
    warm_up()
    if (bench := viewer.window.dock_widgets.get(TITLE)) is None:
        viewer.window.add_dock_widget(bench := Workbench(viewer), name=TITLE, tabify=True)
    bench.open(name)
    bench.parent().show()
    bench.parent().raise_()
    return bench


class Entrance(QWidget):
    """napari gives each menu entry a dock of its own. This one opens a page, and goes away."""

    page_name: str

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer: Any = getattr(napari_viewer, "__wrapped__", napari_viewer)  # not its proxy
        self.bench = open_workbench(self._viewer, self.page_name)
        self._docked = QTimer(self)
        self._docked.setSingleShot(True)
        self._docked.timeout.connect(self._go)
        self._docked.start(0)

    def _go(self) -> None:
        if self.parent() is not None:
            self._viewer.window.remove_dock_widget(self)
        if (dock := self.bench.parentWidget()) is not None:
            dock.raise_()


def _entrance(name: str) -> type:
    return type("Entrance", (Entrance,), {"page_name": name})


analyse, flow, cells, influence, modes, save, assays, alignment, batch, simulate = map(
    _entrance, PAGES
)
