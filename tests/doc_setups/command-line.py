from pathlib import Path

from dask.distributed import LocalCluster

from support.providers import ProviderServer

APP = """
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_uqconf.testing import ScriptedChatModel

model = ScriptedChatModel("Rollo", samples=["Rollo", "Odo"])
chain = ChatPromptTemplate.from_template("{question}") | model | StrOutputParser()
"""


def setup(monkeypatch):
    Path("myapp.py").write_text(APP)
    Path("questions.csv").write_text("question,reference\nWho led them?,Rollo\nWho lost?,Odo\n")
    Path("export.csv").write_text("Reply;Try A;Try B\nRollo;Rollo;Odo\n")
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with (
        ProviderServer(lambda request: f"Guess {request.number} {request.choice}") as server,
        LocalCluster(n_workers=1, processes=False, **loopback) as cluster,
    ):
        monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "key")
        yield {"scheduler_address": cluster.scheduler_address}
