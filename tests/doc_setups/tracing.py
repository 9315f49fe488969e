import uuid

from langsmith.schemas import Example
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace import TracerProvider

from langchain_adapter.chains import QUESTION, rag, sure
from langchain_adapter.recorder import tracing_to_recorder


def setup(monkeypatch):
    example = Example(
        id=uuid.uuid4(),
        dataset_id=uuid.uuid4(),
        inputs={"question": QUESTION},
        outputs={"answer": "Rollo"},
    )
    with tracing_to_recorder() as recorder:
        try:
            yield {
                "rag_chain": rag(sure()),
                "dataset": [example],
                "tracer_provider": TracerProvider(),
            }
        finally:
            LangChainInstrumentor().uninstrument()
        recorder.done()
        assert [posted["key"] for posted in recorder.feedback] == ["confidence"]
