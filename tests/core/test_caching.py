import os
import signal
import threading
from pathlib import Path

import pytest

import dfconf
from dfconf._caching import cached_property


class Slow:
    def __init__(self, work):
        self.work = work

    @cached_property
    def value(self):
        return self.work()


def test_a_value_is_computed_once():
    slow = Slow(object)
    assert slow.value is slow.value


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_child_forked_while_a_thread_computes_does_not_hang():
    started, finish = threading.Event(), threading.Event()
    busy = Slow(lambda: (started.set(), finish.wait()))
    thread = threading.Thread(target=lambda: busy.value)
    thread.start()
    started.wait()
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(20)
        os._exit(Slow(lambda: 7).value)
    finish.set()
    thread.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_no_module_uses_the_property_that_locks():
    for path in Path(dfconf.__file__).parent.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if "@cached_property" in source:
            assert "from dfconf._caching import cached_property" in source, path
