"""A shop's assistant, for the pages on traffic. It is chatty, and right nine times in ten."""

import re
from itertools import cycle, product

from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.retrievers import BaseRetriever

from langchain_adapter.chains import rag
from langchain_uqconf.testing import ScriptedChatModel

COLOURS = ("red", "blue", "green", "black", "white", "grey", "yellow", "brown", "pink", "orange")
GOODS = ("kettle", "lamp", "chair", "table", "rug", "mirror", "clock", "vase", "shelf", "sofa")
TOPICS = (
    ("How long is the warranty on the {}?", "The warranty on the {} lasts {} months."),
    ("What does the {} cost?", "The {} costs {} euros."),
    ("How long does delivery of the {} take?", "Delivery of the {} takes {} days."),
    ("How much does the {} weigh?", "The {} weighs {} kg."),
)
RETURNS = "You can return an unused item within 30 days. Return postage is free for members."
REFUNDS = ("Refunds reach your card within {} working days.", 5)
FACTS = {
    question.format(item): (fact.format(item, "{}"), 6 + number % 17)
    for number, (item, (question, fact)) in enumerate(
        product(map(" ".join, product(COLOURS, GOODS)), TOPICS)
    )
}
QUESTIONS = list(FACTS)
MISTAKEN = set(QUESTIONS[7::10])
UNDOCUMENTED = "Do you deliver to Norway?"
# Samples that never varied would bring on the warning about that.
OPENINGS = cycle(("Happy to help!", "Good question!", "Thanks for asking!"))


def fact_for(question):
    return FACTS.get(question, REFUNDS)


class Catalogue(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        fact, number = fact_for(query)
        return [Document(text) for text in (fact.format(number), RETURNS)]


def says(messages, drawn):
    """A mistaken answer has another number than its passage, and so do the samples."""
    question = re.search("Question: (.*)", messages[-1].text)[1]
    fact, number = fact_for(question)
    number += (question in MISTAKEN) * (40 if drawn else 20)
    text = f"{next(OPENINGS) if drawn else 'Happy to help!'} {fact.format(f'**{number}**')}"
    if question == UNDOCUMENTED:
        text = "I'm sorry, I couldn't find that in the documents."
    elif len(question) % 2:
        text += "\nYou can return an unused item within 30 days."
    tokens = {"input_tokens": 60, "output_tokens": 20, "total_tokens": 80}
    return AIMessage(text, usage_metadata=tokens)


def assistant():
    model = ScriptedChatModel(lambda asked: says(asked, False), lambda asked: says(asked, True))
    return rag(model, Catalogue())
