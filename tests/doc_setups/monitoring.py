import uqconf
from langchain_uqconf import with_confidence
from support.shop import MISTAKEN, QUESTIONS, UNDOCUMENTED, assistant
from uqconf.records import read_records


def setup(monkeypatch):
    logged = with_confidence(assistant(), threshold=0.6, samples=2, log="traffic.jsonl")
    for question in QUESTIONS[:194] + [UNDOCUMENTED] * 6:
        logged.invoke(question)
    log = list(read_records("traffic.jsonl"))[:100]
    labels = {record.id: record.evidence.question not in MISTAKEN for record in log}
    uqconf.fit("traffic.jsonl", labels=labels).save("profile.json")
    yield {}
