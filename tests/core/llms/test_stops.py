import pytest
from pydantic import BaseModel

from uqconf import Reply
from uqconf.llms.stops import with_stop


@pytest.mark.parametrize(
    ("raw", "stop"),
    [
        ({"choices": [{"finish_reason": "stop"}, {"finish_reason": "length"}]}, None),
        ({"finish_reason": "tool_calls"}, None),
        ({"stop_reason": "stop_sequence"}, None),
        ({"finish_reason": "STOP", "prompt_feedback": {"block_reason": 0}}, None),
        ({"choices": [{"finish_reason": "stop", "stop_reason": "## Safety"}]}, None),
        ({"choices": [{"finish_reason": "stop", "stop_reason": "Length:"}]}, None),
        ({"prompt_feedback": {"block_reason": "BLOCKED_REASON_UNSPECIFIED"}}, None),
        ({"finish_reason": "lengthlength"}, "length"),
        ({"finish_reason": "model_length"}, "length"),
        ({"stop_reason": "model_context_window_exceeded"}, "length"),
        ({"finish_reason": "RECITATION"}, "blocked"),
        ({"finish_reason": "ERROR_TOXIC"}, "blocked"),
        ({"stopReason": "content_filtered"}, "blocked"),
        ({"prompt_feedback": {"block_reason": "OTHER"}}, "blocked"),
    ],
)
def test_a_providers_reason_is_read(raw, stop):
    assert with_stop(Reply("Rollo"), raw).stop == stop


def test_a_streamed_refusal_is_put_together():
    chunks = [{"choices": [{"delta": {"refusal": piece}}]} for piece in ("No,", " no", " no")]
    assert with_stop(Reply(), *chunks) == Reply("No, no no", stop="blocked")


def test_an_sdks_object_is_read_without_asking_for_what_it_lacks():
    asked = []

    class Chunk(BaseModel, extra="allow"):
        choices: list = []

        def __getattr__(self, name):
            asked.append(name)
            return super().__getattr__(name)

    chunks = Chunk(), Chunk(choices=[Chunk(finish_reason="length")])
    assert with_stop(Reply("Rollo"), *chunks).stop == "length"
    assert asked == []
