import threading

import pytest

from wellstat.work import Work


def test_nested_maps_keep_their_order_and_do_not_deadlock():
    work = Work(threads=lambda: 8)
    table = work.map(lambda row: work.map(lambda column: row * column, range(9)), range(20))
    assert table == [[row * column for column in range(9)] for row in range(20)]


def test_one_thread_means_the_callers_own():
    threads = Work(threads=lambda: 1).map(lambda _: threading.get_ident(), range(50))
    assert set(threads) == {threading.get_ident()}


def test_a_report_that_raises_stops_every_thread():
    started = []

    def stop(done):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        Work(stop, lambda: 2).map(started.append, range(1000))
    assert len(started) <= 2
