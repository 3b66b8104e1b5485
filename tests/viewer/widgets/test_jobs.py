import ast
import inspect
import threading
import time
from pathlib import Path

import numba
import numpy as np
import pytest

from napari_infoflow.core.errors import InputError
from napari_infoflow.viewer.widgets.jobs import COMPILING
from napari_infoflow.viewer.widgets.page import Page
from napari_infoflow.work import map_chunks


def endless():
    return list(map_chunks(time.sleep, [(0.005,)] * 10**5, total=10**5, label="Waiting", workers=2))


def threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("infoflow")]


@pytest.fixture
def page(bench):
    bench.add_page("Bare", Page(bench.state))
    return bench.open("Bare")


def test_work_runs_off_the_gui_thread_and_is_delivered_on_it(page, finish):
    seen = []
    page.run(threading.get_ident, lambda worker: seen.extend([worker, threading.get_ident()]))
    finish(page)
    assert seen[0] != seen[1] == threading.get_ident()


def test_the_newest_request_wins(page, finish):
    started, delivered = [], []
    page.run(endless, delivered.append)
    for number in range(5):
        page.run(lambda number=number: started.append(number) or number, delivered.append)
    finish(page)
    assert started == delivered == [4]


@pytest.mark.parametrize("how", ["cancel", "remove the layer", "close"])
def test_an_interrupted_job_leaves_no_thread_and_no_result(page, viewer, finish, qtbot, how):
    layer, delivered = viewer.add_image(np.zeros((2, 4, 4))), []
    page.run(endless, delivered.append, inputs=[layer])
    qtbot.waitSignal(page.jobs.progressed, check_params_cb=lambda _, done, __: done > 0).wait()
    assert page.cancel_button.isVisible() and threads()
    {
        "cancel": page.cancel_button.click,
        "remove the layer": viewer.layers.clear,
        "close": page.state.parent().close,
    }[how]()
    finish(page)
    assert not delivered and not threads() and not page.cancel_button.isVisible()


def test_a_job_that_finished_just_before_cancel_delivers_nothing(page, finish):
    delivered = []
    page.run(lambda: 1, delivered.append)
    for thread in threads():
        thread.join()
    finish(page, page.cancel_button)
    assert not delivered


def test_removing_another_layer_cancels_nothing(page, viewer, finish):
    used, other = (viewer.add_image(np.zeros((4, 4))) for _ in range(2))
    delivered = []
    page.run(lambda: 1, delivered.append, inputs=[used, None])
    viewer.layers.remove(other)
    finish(page)
    assert delivered == [1]


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (InputError("The <b>mask</b> is empty."), "The <b>mask</b> is empty."),
        (MemoryError(), "not enough memory"),
        (KeyError("y"), "KeyError: 'y'"),
    ],
)
def test_errors_become_plain_messages(page, finish, error, shown):
    def fail(*_):
        raise error

    for start in (
        lambda: page.run(fail, print),
        lambda: page.run(int, fail),
        page.add(page.button("Go", "", fail)).click,
    ):
        page.say("")
        start()
        finish(page)
        assert shown in page.message.text() and page.message.isVisible()
        assert page.message.textFormat().name == "PlainText"


def test_no_signal_is_connected_to_a_function_that_the_collector_can_empty():
    calls = [
        (path.name, node)
        for path in Path(inspect.getfile(Page)).parent.glob("*.py")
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


def test_compilation_is_announced(page, finish):
    labels = []
    page.jobs.progressed.connect(lambda label, *_: labels.append(label))
    page.run(lambda: numba.njit(lambda n: np.arange(n).sum())(4), labels.append)
    finish(page)
    assert COMPILING in labels and labels[-1] == 6
