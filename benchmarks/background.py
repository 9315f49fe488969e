"""How long a request waits with `background=True`, as a ratio to the bare call.

    python benchmarks/background.py [--rounds 9] [--delay 0.5]

Each framework's real OpenAI client calls a loopback server, in a process of its own, that takes
`delay` seconds for each call. The answer is chatty Markdown on four passages. It gets the default
five samples and a line in a log. A bare and a scored request take turns, and the queue is emptied
after each pair. "Back to back" empties it only at the end, so that every scored request runs
while the one before it is being scored. A stream is timed to its last piece.
"""

import argparse
import asyncio
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

GOAL = 1.02
QUESTION = "How long do refunds take?"
POLICIES = (
    "Refunds reach your card within 5 working days of the return being received.",
    "You can return an unused item within 30 days, from the Orders page of your account.",
    "Return postage is free for members, and costs 4 euros for other customers.",
    "Gift cards never expire, but they cannot be exchanged for cash.",
    "If a payment fails, we try the same card again before the order is cancelled.",
    "Our support team is available by chat on every working day, and by email at weekends.",
    "Orders that contain fragile goods are packed separately and may arrive later.",
    "A copy of each receipt stays in your account for as long as the account is open.",
)
PASSAGES = [" ".join(POLICIES[start:] + POLICIES[:start]) for start in range(0, 8, 2)]
ANSWER = (
    "Happy to help! Refunds reach your card within **5 working days** of us receiving the return."
    "\n\n### Good to know\n- You can return an unused item within 30 days.\n"
    "- Return postage is free for members, and costs 4 euros otherwise.\n\n"
    "Let me know if there is anything else that I can do for you."
)


def serve(delay, connection):
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.providers import Answer, ProviderServer

    with ProviderServer(Answer(ANSWER, delay=delay), keep=False) as server:
        connection.send(server.openai_url)
        connection.recv()


def langchain_cases(url, options):
    """Yield each case's name, its bare and its scored object, and the ways of calling one."""
    from langchain.agents import create_agent
    from langchain_core.documents import Document
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import RunnablePassthrough
    from langchain_openai import ChatOpenAI

    import langchain_uqconf as lc

    class Library(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            return [Document(passage) for passage in PASSAGES]

    def ways(given):
        async def astream(runnable):
            return [chunk async for chunk in runnable.astream(given)]

        return {
            "invoke": lambda runnable: runnable.invoke(given),
            "ainvoke": lambda runnable: runnable.ainvoke(given),
            "stream": lambda runnable: list(runnable.stream(given)),
            "astream": astream,
        }

    model = ChatOpenAI(model="gpt-4o", base_url=url, api_key="loopback", temperature=0)
    prompt = ChatPromptTemplate.from_template("{context}\n\nQuestion: {question}")
    context = Library() | (lambda found: "\n\n".join(one.page_content for one in found))
    chain = {"context": context, "question": RunnablePassthrough()} | prompt | model
    chain |= StrOutputParser()
    messages = prompt.format_messages(context="\n\n".join(PASSAGES), question=QUESTION)
    watched = chain.with_config(callbacks=[lc.ConfidenceCallbackHandler(**options)])
    agent = create_agent(model, middleware=[lc.ConfidenceMiddleware(**options)])
    yield "LangChain chain", chain, lc.with_confidence(chain, **options), ways(QUESTION)
    yield "LangChain model", model, lc.ChatWithConfidence(model, **options), ways(messages)
    yield "LangChain handler", chain, watched, ways(QUESTION)
    yield "LangChain agent", create_agent(model), agent, ways({"messages": messages})


def llamaindex_cases(url, options):
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.core.chat_engine import ContextChatEngine
    from llama_index.core.query_engine import RetrieverQueryEngine
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, TextNode
    from llama_index.llms.openai import OpenAI

    import llamaindex_uqconf as li

    class Shelf(BaseRetriever):
        def _retrieve(self, query_bundle):
            return [NodeWithScore(node=TextNode(text=text), score=0.9) for text in PASSAGES]

    async def astream_chat(engine):
        response = await engine.astream_chat(QUESTION, [])
        return [piece async for piece in response.async_response_gen()]

    async def run(agent):
        return await agent.run(QUESTION)

    def case(name, build, **ways):
        return f"LlamaIndex {name}", build(), li.with_confidence(build(), **options), ways

    llm = OpenAI(model="gpt-4o", api_base=url, api_key="loopback", temperature=0)
    yield case(
        "query engine",
        lambda: RetrieverQueryEngine.from_args(Shelf(), llm=llm),
        query=lambda engine: engine.query(QUESTION),
        aquery=lambda engine: engine.aquery(QUESTION),
    )
    yield case(
        "query engine",
        lambda: RetrieverQueryEngine.from_args(Shelf(), llm=llm, streaming=True),
        stream=lambda engine: list(engine.query(QUESTION).response_gen),
    )
    yield case(
        "chat engine",
        lambda: ContextChatEngine.from_defaults(Shelf(), llm=llm),
        chat=lambda engine: engine.chat(QUESTION, []),
        achat=lambda engine: engine.achat(QUESTION, []),
        astream_chat=astream_chat,
    )
    yield case("agent", lambda: FunctionAgent(llm=llm, system_prompt="\n".join(PASSAGES)), run=run)


async def milliseconds(call, target):
    began = time.perf_counter()
    if asyncio.iscoroutine(result := call(target)):
        await result
    return 1000 * (time.perf_counter() - began)


async def report(url, rounds, log):
    from uqconf import flush

    heard = []
    options = {"background": True, "log": log, "on_confidence": heard.append}
    print(f"Medians of {rounds} rounds. The goal is a ratio of {GOAL}.\n")
    print("| Entry point | Call | Bare, ms | Added, ms | Ratio | Ratio back to back |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for cases in (langchain_cases, llamaindex_cases):
        for name, bare, scored, ways in cases(url, options):
            for way, call in ways.items():
                heard.clear()
                pairs = []
                for _ in range(rounds + 1):
                    pairs.append([await milliseconds(call, one) for one in (bare, scored)])
                    await asyncio.to_thread(flush)
                in_a_row = [await milliseconds(call, scored) for _ in range(rounds + 1)]
                await asyncio.to_thread(flush)
                outcomes = [(one.status, one.calls, one.failed_calls) for one in heard]
                assert outcomes == [("scored", 5, 0)] * 2 * (rounds + 1), (name, way, heard)
                # The first round opens the connections, and has no scoring behind it.
                base, alone = map(statistics.median, zip(*pairs[1:], strict=True))
                ratios.append((alone / base, statistics.median(in_a_row[1:]) / base))
                figures = "{:.0f} | {:.1f} | {:.3f} | {:.3f}".format(
                    base, alone - base, *ratios[-1]
                )
                print(f"| {name} | `{way}` | {figures} |", flush=True)
    alone, busy = map(max, zip(*ratios, strict=True))
    print(f"\nThe highest ratio is {alone:.3f}, and {busy:.3f} back to back.")


def run(rounds, delay):
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(delay, theirs), daemon=True)
    server.start()
    try:
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(report(ours.recv(), rounds, Path(folder) / "traffic.jsonl"))
    finally:
        ours.send("stop")
        server.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--delay", type=float, default=0.5, help="seconds for each call")
    run(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
