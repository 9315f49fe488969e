"""A retrieve-and-answer chain with a confidence on every answer, on local models.

    python examples/langchain_rag.py ["Your own question?"]

It needs no API key. The first run downloads the two models, about 800 MB.
"""

import sys
import textwrap
from pathlib import Path

import transformers
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_huggingface import ChatHuggingFace, HuggingFaceEmbeddings, HuggingFacePipeline

from langchain_uqconf import get_confidence, with_confidence
from uqconf import Estimator

CHAT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"
DOCUMENTS = Path(__file__).parent / "documents"
QUESTIONS = [
    "When was the lighthouse built, and can I visit it?",
    # The documents say little about it, and this small model makes up the rest.
    "Tell me about the museum.",
]
PROMPT = ChatPromptTemplate.from_messages(
    [
        ("system", "Answer the question from the context, in two or three full sentences."),
        ("human", "Context: {context}\n\nQuestion: {question}"),
    ]
)


def build_chain(chat_model=CHAT_MODEL, max_new_tokens=80):
    """An ordinary LangChain chain. Nothing in it knows about uqconf."""
    texts = [path.read_text(encoding="utf-8").strip() for path in sorted(DOCUMENTS.glob("*.txt"))]
    store = InMemoryVectorStore.from_texts(texts, HuggingFaceEmbeddings(model_name=EMBEDDINGS))
    retriever = store.as_retriever(search_kwargs={"k": 1})
    pipeline = transformers.pipeline(
        "text-generation",
        chat_model,
        dtype="float32",
        do_sample=False,
        max_new_tokens=max_new_tokens,
        return_full_text=False,
    )
    local = HuggingFacePipeline(pipeline=pipeline, model_id=chat_model)
    model = ChatHuggingFace(llm=local, tokenizer=pipeline.tokenizer)
    context = retriever | (lambda documents: "\n\n".join(d.page_content for d in documents))
    inputs = {"context": context, "question": RunnablePassthrough()}
    return inputs | PROMPT | model | StrOutputParser()


def show(answer):
    confidence = get_confidence(answer)
    value = "unknown" if confidence.value is None else f"{confidence.value:.2f}"
    print(f"Answer:     {answer}")
    print(f"Confidence: {value}. {confidence.reason}")
    if confidence.abstained and confidence.answer != answer:
        print(f"Withheld:   {confidence.answer}")
    for part in confidence.parts:
        print(f"  {part.value:.2f}  {confidence.answer[part.start : part.end]}  [{part.reason}]")
    for sample in confidence.samples:
        print(f"  sample: {textwrap.shorten(sample.error or sample.text, 88)}")


def main(questions, chain):
    # A CPU draws the samples one after another, so they get more time than the default.
    guarded = with_confidence(chain, Estimator(timeout=900), threshold=0.6)
    for question in questions:
        print(f"\nQuestion:   {question}", flush=True)
        show(guarded.invoke(question))


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    transformers.set_seed(0)
    asked = " ".join(sys.argv[1:]).strip()
    print(f"Loading {CHAT_MODEL} and {EMBEDDINGS}...", flush=True)
    main([asked] if asked else QUESTIONS, build_chain())
