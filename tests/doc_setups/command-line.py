import csv
from itertools import product
from pathlib import Path

from dask.distributed import LocalCluster

from support import helpdesk
from support.labelled import write_rows
from support.providers import ProviderServer

APP = """
from itertools import cycle

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_uqconf.testing import ScriptedChatModel

ARTICLES, REPLIES = {articles!r}, {replies!r}
SAMPLES = {{question: cycle(replies[1:]) for question, replies in REPLIES.items()}}


def asked(messages):
    return messages[-1].text.rpartition("Question: ")[2]


retrieve = RunnableLambda(lambda text: {{"context": ARTICLES[text], "question": text}})
prompt = ChatPromptTemplate.from_template("Articles:\\n{{context}}\\n\\nQuestion: {{question}}")
model = ScriptedChatModel(lambda m: REPLIES[asked(m)][0], lambda m: next(SAMPLES[asked(m)]))
chain = retrieve | prompt | model | StrOutputParser()
"""

KINDS = ("Audit", "Backup", "Chat", "Forms", "Search")
TIERS = ("Basic", "Core", "Lite", "Plus")
REGIONS = ("Africa", "America", "Asia", "Europe", "Pacific")
OPENINGS = ("Sure!", "Good question!", "Happy to help.", "Thanks for asking.", "Of course.", "Hi!")


def add_ons():
    """A record on each add-on. The model misreads one price in six, in half of its replies."""
    for number, name in enumerate(map(" ".join, product(KINDS, TIERS, REGIONS))):
        price, error = 5 + number % 40, 10 * (number % 6 == 3)
        answer, *samples = (
            f"{opening} The {name} add-on costs **${price + error * (turn % 2 == 0)}** a month."
            for turn, opening in enumerate(OPENINGS)
        )
        yield {
            "question": f"What does the {name} add-on cost?",
            "answer": answer,
            "samples": samples,
            "context": f"The {name} add-on costs ${price} a month.",
            "references": f"${price}",
        }


def hosted(request):
    return f"Planet {request.number}-{request.choice} is cold."


def setup(monkeypatch):
    rows = list(add_ons())
    articles = {row["question"]: row["context"] for row in rows}
    articles[helpdesk.STORAGE] = helpdesk.ARTICLES[0]
    replies = helpdesk.REPLIES | {r["question"]: [r["answer"], *r["samples"]] for r in rows}
    Path("myapp.py").write_text(APP.format(articles=articles, replies=replies))
    with Path("questions.csv").open("w", newline="") as file:
        asked = ((row["question"], row["references"]) for row in rows)
        csv.writer(file).writerows([("question", "reference"), *asked])
    wrong = {"answer": "Team includes 75 GB.", "context": "The Team plan includes 20 GB."}
    write_rows(Path("answers.jsonl"), [wrong])
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with (
        ProviderServer(hosted) as server,
        LocalCluster(n_workers=1, processes=False, **loopback) as cluster,
    ):
        monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "key")
        yield {"scheduler_address": cluster.scheduler_address}
