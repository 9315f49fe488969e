from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnablePassthrough

from langchain_uqconf.testing import ScriptedChatModel
from support import helpdesk

PROMPT = "Answer from these articles.\n\n{context}\n\nQuestion: {question}"
RIGHT = "The Team plan includes **20 GB** of storage per user."


class Articles(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(text) for text in helpdesk.ARTICLES]


def rag(model):
    context = Articles() | (lambda found: "\n\n".join(d.page_content for d in found))
    inputs = {"context": context, "question": RunnablePassthrough()}
    return inputs | ChatPromptTemplate.from_template(PROMPT) | model | StrOutputParser()


def script(reply):
    def say(messages):
        if "charged twice" in messages[-1].text:
            return {"team": "billing", "urgent": True, "summary": "A double charge."}
        return reply(messages[-1].text)

    return say


def setup(monkeypatch):
    model = ScriptedChatModel(script(helpdesk.answer), script(helpdesk.sampler()))
    french = "Oui ! Les forfaits annuels sont remboursables dans les 30 jours suivant l'achat."
    yield {
        "model": model,
        "rag_chain": rag(model),
        "stronger_chain": rag(ScriptedChatModel(RIGHT)),
        "translator": ScriptedChatModel(french) | StrOutputParser(),
    }
