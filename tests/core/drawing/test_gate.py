import threading

from hypothesis import given
from hypothesis import strategies as st

from uqconf.drawing.gate import Gate, shared_gate


@given(st.integers(1, 4), st.lists(st.none() | st.integers(0, 30), max_size=60))
def test_the_earliest_calls_that_have_not_left_are_the_ones_inside(limit, moves):
    gate, tickets, present = Gate(limit), [], []
    for move in moves:
        if move is None:
            tickets.append(gate.enter())
            present.append(tickets[-1])
        elif tickets:
            leaving = tickets[move % len(tickets)]
            gate.leave(leaving)
            present = [ticket for ticket in present if ticket is not leaving]
        assert [ticket for ticket in present if ticket.done()] == present[:limit]


def test_an_expired_place_goes_to_the_next_call():
    gate = Gate(1)
    hung, waiting = gate.enter(), gate.enter()
    gate.expire(hung, 0.05)
    waiting.result(timeout=30)
    gate.leave(hung)
    assert not gate.enter().done()


def test_a_place_is_kept_until_it_expires():
    gate = Gate(1)
    hung, waiting = gate.enter(), gate.enter()
    gate.expire(hung, 3600)
    assert not waiting.done()
    gate.leave(hung)
    assert waiting.done()


def test_the_bound_holds_among_threads():
    gate, inside, seen = Gate(3), set(), []

    def work():
        for _ in range(200):
            ticket = gate.enter()
            ticket.result(timeout=30)
            inside.add(ticket)
            seen.append(len(inside))
            inside.remove(ticket)
            gate.leave(ticket)

    threads = [threading.Thread(target=work) for _ in range(12)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(seen) == 2400
    assert max(seen) <= 3


def test_equal_limits_share_a_gate():
    assert shared_gate(7) is shared_gate(7) is not shared_gate(8)
