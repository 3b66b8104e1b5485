import threading
from itertools import count

import pytest

from napari_infoflow.work import map_chunks, side_by_side, tell_progress, watch


def test_two_jobs_run_at_once_on_the_same_workers():
    both = threading.Barrier(2, timeout=30)

    def job():
        both.wait()
        return {*map_chunks(threading.get_ident, [()] * 50, total=50, label="", workers=2)}

    first, second = side_by_side(job, job, 2)
    assert first and second and len(first | second) <= 2


def test_the_second_job_is_heard_on_this_thread_and_can_be_cancelled():
    heard = []

    def cancel(label, done, total):
        heard.append((label, threading.get_ident()))
        raise KeyboardInterrupt

    def endless():
        for done in count():
            tell_progress("Endless", done, done + 1)

    with watch(cancel), pytest.raises(KeyboardInterrupt):
        side_by_side(int, endless, 2)
    assert heard == [("Endless", threading.get_ident())]


@pytest.mark.parametrize("order", [1, -1])
def test_an_error_in_either_job_is_raised(order):
    with pytest.raises(ZeroDivisionError):
        side_by_side(*[int, lambda: 1 / 0][::order], 2)
