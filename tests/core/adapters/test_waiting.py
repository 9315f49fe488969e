import asyncio
from contextvars import ContextVar

import pytest

from uqconf.adapters.waiting import blocking, callback

USER = ContextVar("user")


def exhausted():
    return next(iter(()))


def test_a_sync_caller_gets_their_own_stop_iteration():
    with pytest.raises(StopIteration):
        blocking(callback(False, exhausted))


async def test_an_async_caller_gets_an_error_for_it_and_does_not_wait_for_ever():
    with pytest.raises(RuntimeError, match="A callback raised StopIteration"):
        await asyncio.wait_for(callback(True, exhausted), 30)


def test_steps_that_need_an_event_loop_are_not_left_half_done():
    with pytest.raises(RuntimeError, match="tried to wait"):
        blocking(asyncio.sleep(0))


async def test_a_callback_sees_the_requests_context_in_whichever_thread_it_runs():
    async def later():
        return USER.get()

    USER.set("Odo")
    assert (blocking(callback(False, later)), await callback(True, USER.get)) == ("Odo", "Odo")
