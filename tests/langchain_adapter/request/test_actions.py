"""Documents in the prompt check an answer in the form of a tool call, but not a search."""

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import tool
from pydantic import BaseModel

from langchain_uqconf import ChatWithConfidence, ConfidenceMiddleware, get_confidence
from langchain_uqconf.testing import ScriptedChatModel

SYSTEM = """You are Acme's support assistant. Be friendly.

Policy:
Refunds are given within 30 days of purchase. The Pro plan includes 20 GB of storage."""
QUESTION = "How much storage does the Pro plan include?"
MESSAGES = [("system", SYSTEM), ("user", QUESTION)]
QUERY, WRONG = {"query": "quota limits by subscription tier"}, "The Pro plan includes 75 GB."


@tool
def search(query: str) -> str:
    """Search the help centre."""
    return "The Pro plan includes 20 GB of storage."


class Answer(BaseModel):
    answer: str


def asked(reply, tools, **binding):
    chat = ChatWithConfidence(ScriptedChatModel(reply), threshold=0.6)
    return chat.bind_tools(tools, **binding).invoke(MESSAGES)


def test_a_search_is_not_held_to_the_policy_in_the_prompt():
    message = asked(QUERY, [search])
    assert (message.tool_calls[0]["args"], get_confidence(message).value) == (QUERY, 1)


@pytest.mark.parametrize(
    ("reply", "binding"), [(WRONG, {}), ({"answer": WRONG}, {"tool_choice": "Answer"})]
)
def test_an_answer_is_held_to_it_in_words_or_through_a_forced_tool(reply, binding):
    confidence = get_confidence(asked(reply, [Answer], **binding))
    assert (confidence.context_from, confidence.abstained) == ("prompt", True)


def test_an_agents_structured_response_is_held_to_it():
    agent = create_agent(
        ScriptedChatModel({"answer": WRONG}),
        system_prompt=SYSTEM,
        response_format=ToolStrategy(Answer),
        middleware=[ConfidenceMiddleware(threshold=0.6, enforce=False)],
    )
    confidence = get_confidence(agent.invoke({"messages": [QUESTION]}))
    assert (confidence.context_from, confidence.abstained) == ("prompt", True)
