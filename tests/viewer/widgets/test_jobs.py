import ast
import inspect
import threading
import time
from pathlib import Path

import numba
import numpy as np
import pytest

from napari_infoflow.core.errors import InputError
from napari_infoflow.viewer.widgets.dock import Dock
from napari_infoflow.viewer.widgets.jobs import COMPILING
from napari_infoflow.work import map_chunks


def endless():
    return list(map_chunks(time.sleep, [(0.005,)] * 10**5, total=10**5, label="Waiting", workers=2))


def threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("infoflow")]


@pytest.fixture
def dock(open_dock):
    return open_dock(Dock)


def test_work_runs_off_the_gui_thread_and_is_delivered_on_it(dock, finish):
    seen = []
    dock.run(threading.get_ident, lambda worker: seen.extend([worker, threading.get_ident()]))
    finish(dock)
    assert seen[0] != seen[1] == threading.get_ident()


def test_the_newest_request_wins(dock, finish):
    started, delivered = [], []
    dock.run(endless, delivered.append)
    for number in range(5):
        dock.run(lambda number=number: started.append(number) or number, delivered.append)
    finish(dock)
    assert started == delivered == [4]


@pytest.mark.parametrize("how", ["cancel", "remove the layer", "close"])
def test_an_interrupted_job_leaves_no_thread_and_no_result(dock, viewer, finish, qtbot, how):
    layer, delivered = viewer.add_image(np.zeros((2, 4, 4))), []
    dock.run(endless, delivered.append, inputs=[layer])
    qtbot.waitSignal(dock.jobs.progressed, check_params_cb=lambda _, done, __: done > 0).wait()
    assert dock.cancel_button.isVisible() and threads()
    {
        "cancel": dock.cancel_button.click,
        "remove the layer": viewer.layers.clear,
        "close": dock.close,
    }[how]()
    finish(dock)
    assert not delivered and not threads() and not dock.cancel_button.isVisible()


def test_a_job_that_finished_just_before_cancel_delivers_nothing(dock, finish):
    delivered = []
    dock.run(lambda: 1, delivered.append)
    for thread in threads():
        thread.join()
    finish(dock, dock.cancel_button)
    assert not delivered


def test_removing_another_layer_cancels_nothing(dock, viewer, finish):
    used, other = (viewer.add_image(np.zeros((4, 4))) for _ in range(2))
    delivered = []
    dock.run(lambda: 1, delivered.append, inputs=[used, None])
    viewer.layers.remove(other)
    finish(dock)
    assert delivered == [1]


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (InputError("The <b>mask</b> is empty."), "The <b>mask</b> is empty."),
        (MemoryError(), "not enough memory"),
        (KeyError("y"), "KeyError: 'y'"),
    ],
)
def test_errors_become_plain_messages(dock, finish, error, shown):
    def fail(*_):
        raise error

    for start in (
        lambda: dock.run(fail, print),
        lambda: dock.run(int, fail),
        dock.button("Go", "", fail).click,
    ):
        dock.say("")
        start()
        finish(dock)
        assert shown in dock.message.text() and dock.message.isVisible()
        assert dock.message.textFormat().name == "PlainText"


def test_no_signal_is_connected_to_a_function_that_the_collector_can_empty():
    calls = [
        (path.name, node)
        for path in Path(inspect.getfile(Dock)).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).endswith((".connect", ".singleShot"))
    ]
    closures = [
        f"{name}:{call.lineno}"
        for name, call in calls
        if any(isinstance(argument, ast.Lambda | ast.Call) for argument in call.args)
    ]
    assert len(calls) > 40 and not closures


def test_compilation_is_announced(dock, finish):
    labels = []
    dock.jobs.progressed.connect(lambda label, *_: labels.append(label))
    dock.run(lambda: numba.njit(lambda n: np.arange(n).sum())(4), labels.append)
    finish(dock)
    assert COMPILING in labels and labels[-1] == 6
