"""Serve a guarded chain as server-sent events.

    pip install fastapi uvicorn
    python examples/langchain_fastapi.py
    curl -N 'http://127.0.0.1:8000/ask?question=Where+does+the+ferry+leave+from'

It sends "sources" when retrieval ends, "token" for each token if there is no threshold, and
last "answer", with the text to show and its confidence. The model is scripted, so that it runs
with no key: `create_app` takes any guarded chain.
"""

import json
from contextlib import aclosing

from fastapi import FastAPI
from fastapi.responses import StreamingResponse

from langchain_uqconf import with_confidence
from langchain_uqconf.testing import ScriptedChatModel


def create_app(guarded):
    app = FastAPI()

    async def events(question):
        # Closing the stream, as happens when the client hangs up, stops the samples.
        async with aclosing(guarded.astream_events(question)) as stream:
            async for event in stream:
                kind, data = event["event"], event["data"]
                if kind == "on_retriever_end":
                    yield sse("sources", [document.page_content for document in data["output"]])
                elif kind == "on_chat_model_stream" and data["chunk"].text:
                    yield sse("token", data["chunk"].text)
                elif kind == "on_custom_event" and event["name"] == "confidence":
                    yield sse("answer", data)

    @app.get("/ask")
    def ask(question: str):
        return StreamingResponse(events(question), media_type="text/event-stream")

    return app


def sse(name, data):
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


if __name__ == "__main__":
    import uvicorn

    model = ScriptedChatModel("From Pier 9.", samples=["Pier 4", "Pier 2", "Pier 9"])
    uvicorn.run(create_app(with_confidence(model, threshold=0.6)), host="127.0.0.1", port=8000)
