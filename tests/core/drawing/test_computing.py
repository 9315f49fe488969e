"""The computing of async requests, which must leave the event loop free."""

import asyncio
import gc
import threading
import weakref

from uqconf import Estimator
from uqconf.drawing.computing import LARGE, computed, release
from uqconf.testing import ScriptedLLM

FACT = "Deleted projects stay in the Trash for 30 days."


async def test_a_large_context_is_scored_as_it_is_offline():
    context = [FACT, *(f"Shelf {n} holds the spare parts. " * 20 for n in range(LARGE // 600))]
    offline = Estimator().score(FACT, [FACT] * 5, question="How long?", context=context)
    sync = Estimator().ask(ScriptedLLM(FACT), "How long?", context=context)
    other = await Estimator().aask(ScriptedLLM(FACT), "How long?", context=context)
    assert sync.value == other.value == offline.value > 0.6
    assert gc.isenabled()


async def test_small_work_does_not_wait_for_large_work():
    done = threading.Event()
    large = asyncio.create_task(computed(lambda: done.wait(30), LARGE))
    await asyncio.sleep(0)
    await computed(done.set)
    assert await large


def test_release_frees_what_only_the_dict_holds_and_changes_nothing_else():
    class Node:
        pass

    shared, node = [[1], [2]], Node()
    node.shared, node.gone, alive = shared, weakref.proxy(Node()), weakref.ref(node)
    found = {"node": node}
    del node
    release(found)
    assert (found, alive(), shared) == ({}, None, [[1], [2]])
