"""Confidence and abstention for a LlamaIndex query engine, on local models, with no API key.

python examples/llamaindex_rag.py ["Your own question?"]
"""

import sys
import textwrap
from pathlib import Path

import torch
from llama_index.core import Document, PromptTemplate, VectorStoreIndex
from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.embeddings.huggingface import HuggingFaceEmbedding
from llama_index.llms.huggingface import HuggingFaceLLM
from transformers import logging

from llamaindex_uqconf import get_confidence, with_confidence
from uqconf import Estimator

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
TEMPLATE = "{context_str}\n\nAnswer in two or three full sentences: {query_str}"
QUESTIONS = [
    "When was the lighthouse built, and can I visit it?",
    # The documents say little about it, and this small model makes up the rest.
    "Tell me about the museum.",
]


def build_engine(model: str = MODEL, max_new_tokens: int = 80) -> BaseQueryEngine:
    """An ordinary query engine, which knows nothing of uqconf."""
    files = sorted((Path(__file__).parent / "documents").glob("*.txt"))
    index = VectorStoreIndex.from_documents(
        [Document(text=file.read_text(encoding="utf-8").strip()) for file in files],
        embed_model=HuggingFaceEmbedding("sentence-transformers/all-MiniLM-L6-v2"),
    )
    llm = HuggingFaceLLM(
        model_name=model,
        tokenizer_name=model,
        is_chat_model=True,
        max_new_tokens=max_new_tokens,
        generate_kwargs={"do_sample": False},
        model_kwargs={"dtype": torch.float32},
    )
    return index.as_query_engine(
        llm=llm, similarity_top_k=1, text_qa_template=PromptTemplate(TEMPLATE)
    )


def show(engine: BaseQueryEngine, question: str) -> None:
    response = engine.query(question)
    confidence = get_confidence(response)
    value = "unknown" if confidence.value is None else f"{confidence.value:.2f}"
    print(f"\nQuestion:   {question}")
    print(f"Answer:     {str(response).strip()}")
    if confidence.abstained and confidence.status != "refusal":
        print(f"Withheld:   {confidence.answer}")
    print(f"Confidence: {value} ({confidence.reason})")
    for part in confidence.parts:
        print(f"  {part.value:.2f}  {confidence.answer[part.start : part.end]}  [{part.reason}]")
    for sample in confidence.samples:
        print(f"  sample: {textwrap.shorten(sample.error or sample.text, 88)}")


def main() -> None:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.manual_seed(0)
    # One call at a time suits a model that runs in this process, and makes the seed count.
    estimator = Estimator(max_concurrency=1, timeout=900)
    engine = with_confidence(build_engine(), estimator, threshold=0.6)
    for question in [" ".join(sys.argv[1:])] if sys.argv[1:] else QUESTIONS:
        show(engine, question)


if __name__ == "__main__":
    main()
