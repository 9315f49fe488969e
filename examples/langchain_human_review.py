"""A LangGraph that sends a doubtful answer to a person, with `interrupt`.

    pip install langgraph
    python examples/langchain_human_review.py

The model is scripted, so that it runs with no key: `build_graph` takes any chain.
"""

from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from langchain_uqconf import get_confidence, with_confidence
from langchain_uqconf.testing import ScriptedChatModel


class State(MessagesState):
    confidence: dict | None


def build_graph(chain, checkpointer):
    """`chain` takes the messages so far, and returns the next."""
    guarded = with_confidence(chain, threshold=0.6)

    def answer(state):
        message = guarded.invoke(state["messages"])
        confidence = get_confidence(message)
        served = [] if confidence.abstained else [message]
        return {"messages": served, "confidence": confidence.to_dict()}

    def route(state):
        return "review" if get_confidence(state).abstained else END

    # A node of its own, because a node starts over when it resumes, and would sample again.
    def review(state):
        question = state["messages"][-1].text
        reply = interrupt({"question": question, "reason": get_confidence(state).reason})
        return {"messages": [AIMessage(reply, name="reviewer")], "confidence": None}

    builder = StateGraph(State).add_node(answer).add_node(review)
    builder.add_edge(START, "answer").add_conditional_edges("answer", route, ["review", END])
    return builder.compile(checkpointer)


def main():
    model = ScriptedChatModel("Pier 9", samples=["Pier 4", "Pier 2", "Pier 9"])
    graph, thread = build_graph(model, InMemorySaver()), {"configurable": {"thread_id": "1"}}
    state = graph.invoke({"messages": [("user", "Where does the ferry leave from?")]}, thread)
    for pause in state.get("__interrupt__", ()):
        reply = input(f"{pause.value['reason']}\n{pause.value['question']} ")
        state = graph.invoke(Command(resume=reply), thread)
    print(f"Served: {state['messages'][-1].text}")


if __name__ == "__main__":
    main()
