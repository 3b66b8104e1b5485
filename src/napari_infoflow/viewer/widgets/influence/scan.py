"""The scan that suggests a stride, a lag and a history."""

from functools import partial

import pandas as pd
from qtpy.QtWidgets import QWidget

from ....influence import scan_time_steps
from ..parts import Answer, column, side_by_side
from ..plot import COLOURS, Plot
from .base import AnalysisDock
from .drawing import error_bars, zero_line
from .request import Request

SCANNED = ("stride", "lag", "history")


class TimeStepScan(QWidget):
    def __init__(self, dock: AnalysisDock) -> None:
        super().__init__()
        self._dock = dock
        self._suggested: dict[str, int] = {}
        self.scan_button = dock.button(
            "Scan time steps",
            "Try several strides, lags and histories, and suggest those that suit this data.",
            self.scan,
        )
        self.use_button = dock.button("Use suggestion", "Fill in these settings.", self.use)
        self.use_button.setEnabled(False)
        self.answer, self.plot = Answer(), Plot(dock.viewer)
        column(self, side_by_side(self.scan_button, self.use_button), self.answer, self.plot)
        dock.choice.picker.edited.connect(self._forget)
        dock.choice.form.editors["signal"].edited.connect(self._forget)

    def scan(self) -> None:
        request = self._dock.choice.request()
        self._dock.run(partial(_scan, request), self._show, inputs=request.layers.values())

    def use(self) -> None:
        self._dock.choice.form.put(**self._suggested)

    def _show(self, scan: pd.DataFrame) -> None:
        self._suggested = {name: int(scan.attrs[name]) for name in SCANNED}
        self.plot.start("Value of the setting", "TE (bit)")
        zero_line(self.plot)
        for colour, name in zip(COLOURS, SCANNED, strict=False):
            if len(trials := scan[scan["setting"] == name]) < 2:
                continue
            error_bars(self.plot, trials["value"], trials["te"], 2 * trials["error"])
            self.plot.line(trials["value"], trials["te"], colour=colour, name=name, dots=True)
        self.plot.getAxis("bottom").setTicks([[(n, str(n)) for n in set(scan["value"])]])
        self.answer.setText(scan.attrs["sentence"])
        self.use_button.setEnabled(True)
        self._dock.reveal(self)

    def _forget(self) -> None:
        self.use_button.setEnabled(False)
        self.answer.setText("")
        self.plot.hide()


def _scan(request: Request) -> pd.DataFrame:
    got = request.gather()
    options = got.settings.influence.model_dump(exclude={"radius", *SCANNED})
    return scan_time_steps(got.data, image=got.image, regions=got.regions, **options)
