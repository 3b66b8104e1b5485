import threading
from itertools import count

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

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


def test_blas_has_one_thread_in_a_chunk_and_gets_its_own_back():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    with threadpool_limits(2, "blas"):
        before = threads()
        first, second = (map_chunks(threads, [(), ()], total=2, label="") for _ in range(2))
        inside = [next(first), next(second), *first, *second]  # the first to open closes first
        assert inside == [{min(1, n) for n in before}] * 4
        assert threads() == before


def test_one_worker_is_one_thread():
    threads = map_chunks(threading.get_ident, [()] * 3, total=3, label="", workers=1)
    assert set(threads) == {threading.get_ident()}
