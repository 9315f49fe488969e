"""The same job on a hosted model.

    pip install langchain-openai
    OPENAI_API_KEY=... python examples/langchain_openai_rag.py ["Your own question?"]

OPENAI_BASE_URL points it at another server that speaks OpenAI's API.
"""

import sys
from pathlib import Path

from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI

from langchain_uqconf import get_confidence, with_confidence

# These few documents fit in the prompt. With a retriever, nothing below would change.
DOCUMENTS = sorted((Path(__file__).parent / "documents").glob("*.txt"))
QUESTIONS = ["When was the lighthouse built?", "Who was the first keeper of the lighthouse?"]


def main(questions):
    prompt = ChatPromptTemplate.from_messages(
        [("system", "Answer briefly from these notes.\n\n{context}"), ("human", "{question}")]
    )
    model = ChatOpenAI(model="gpt-4.1-mini", temperature=0)
    # Naming the answering model lets its samples be drawn while it answers.
    guarded = with_confidence(prompt | model, threshold=0.6, llm=model)

    context = "\n".join(path.read_text(encoding="utf-8") for path in DOCUMENTS)
    for question in questions:
        message = guarded.invoke({"context": context, "question": question})
        confidence = get_confidence(message)
        value = "unknown" if confidence.value is None else f"{confidence.value:.2f}"
        print(f"{question}\n  {message.text}\n  Confidence {value}. {confidence.reason}")


if __name__ == "__main__":
    main([" ".join(sys.argv[1:])] if sys.argv[1:] else QUESTIONS)
