"""A sortable table of agents that stays quick with a million rows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtWidgets import QHeaderView, QTableView

HEIGHT, ROW_HEIGHT, COLUMN_WIDTH = 210, 20, 62
NO_PARENT = QModelIndex()
DIGITS = {"confidence": 2, "q": 3, "y": 1, "x": 1}
HEADINGS = {
    "track_id": ("Cell", "The track's number."),
    "region": ("Region", "The PIV window, counted row by row from the top left."),
    "label": ("Label", "The label's number."),
    "is_leader": ("Leader", "Whether it leads by more than chance."),
    "net": ("Score", "How much better it predicts its neighbours than they predict it, in bits."),
    "confidence": ("Trust", "From 0, which may be noise, to 1. The colours fade with it."),
    "q": ("q", "The share of false leaders to expect, if this one were counted as a leader."),
    "frames": ("Frames", "In how many frames it was measured with a neighbour."),
    "outflow": ("Out", "What it tells about a neighbour's next step, in bits."),
    "inflow": ("In", "What a neighbour tells about its next step, in bits."),
    "y": ("y", "Where it is half-way through its time."),
    "x": ("x", "Where it is half-way through its time."),
}


class AgentModel(QAbstractTableModel):
    """Holds the columns as arrays, and sorts an index into them."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: dict[str, np.ndarray] = {}
        self.order = np.zeros(0, int)

    def fill(self, table: pd.DataFrame) -> None:
        columns = {str(table.index.name): table.index} | dict(table.items())
        self.beginResetModel()
        self.columns = {name: columns[name].to_numpy() for name in HEADINGS if name in columns}
        self.order = np.arange(len(table))
        self.endResetModel()

    def value(self, row: int, column: int) -> Any:
        return list(self.columns.values())[column].item(self.order[row])

    def rowCount(self, parent: QModelIndex = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.order)

    def columnCount(self, parent: QModelIndex = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self.value(index.row(), index.column())
        if isinstance(value, bool):
            return "yes" if value else ""
        if isinstance(value, float) and index.column():
            digits = DIGITS.get(list(self.columns)[index.column()], 4)
            return "" if np.isnan(value) else f"{value:.{digits}f}"
        return str(value)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        heading, tooltip = HEADINGS[list(self.columns)[section]]
        texts: dict[int, str] = {
            Qt.ItemDataRole.DisplayRole: heading,
            Qt.ItemDataRole.ToolTipRole: tooltip,
        }
        return texts.get(role)

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Ties keep the order that they had, and missing values come last."""
        if not 0 <= column < len(self.columns):
            return
        values = pd.Series(list(self.columns.values())[column][self.order], self.order)
        rising = order == Qt.SortOrder.AscendingOrder
        self.beginResetModel()
        self.order = values.sort_values(ascending=rising, kind="stable").index.to_numpy()
        self.endResetModel()


class AgentTable(QTableView):
    """The leaders first, and then the rest by score."""

    chosen = Signal(object)  # the selected agent's id

    def __init__(self) -> None:
        super().__init__()
        self.agents = AgentModel(self)
        self.setModel(self.agents)
        self.setFixedHeight(HEIGHT)
        self.setSortingEnabled(True)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        rows: Any = self.verticalHeader()
        rows.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        rows.setDefaultSectionSize(ROW_HEIGHT)
        rows.hide()
        columns: Any = self.horizontalHeader()
        columns.setDefaultSectionSize(COLUMN_WIDTH)
        columns.setHighlightSections(False)  # or Qt asks every row whether it is selected

    def fill(self, table: pd.DataFrame) -> None:
        self.agents.fill(table)
        longest = self.fontMetrics().horizontalAdvance(f"{table.index[-1]}   ")
        self.setColumnWidth(0, max(COLUMN_WIDTH, longest))
        for name in ("net", "is_leader"):
            self.sortByColumn(list(self.agents.columns).index(name), Qt.SortOrder.DescendingOrder)

    def selected(self) -> Hashable | None:
        cells = self.selectedIndexes()
        return self.agents.value(cells[0].row(), 0) if cells else None

    def selectionChanged(self, selected: Any, deselected: Any) -> None:
        super().selectionChanged(selected, deselected)
        if (agent := self.selected()) is not None:
            self.chosen.emit(agent)
