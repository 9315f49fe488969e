import pytest
import sqlalchemy
from llama_index.core import MockEmbedding, SQLDatabase
from llama_index.core.query_engine import NLSQLTableQueryEngine

from llamaindex_adapter.kit import ask, tokens_of
from llamaindex_uqconf import get_confidence, with_confidence
from llamaindex_uqconf.testing import ScriptedLLM
from uqconf import Estimator
from uqconf.adapters.policy import ABSTENTION

COUNT = "SELECT count(*) FROM ships"
RAISE = "UPDATE ships SET oars = oars + 1"


class Fleet:
    """A database that lists the statements which it is sent."""

    def __init__(self, path):
        self._engine = sqlalchemy.create_engine(f"sqlite:///{path}")
        with self._engine.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE ships (name TEXT, oars INTEGER)")
            connection.exec_driver_sql("INSERT INTO ships VALUES ('Serpent', 34), ('Crane', 30)")
        self._database, self.ran = SQLDatabase(self._engine), []
        sqlalchemy.event.listen(self._engine, "before_cursor_execute", self._note)

    def _note(self, connection, cursor, statement, *_):
        if "ships" in statement and not statement.startswith("PRAGMA"):
            self.ran.append(statement)

    def engine(self, llm, **options):
        embed = MockEmbedding(embed_dim=2)
        return NLSQLTableQueryEngine(self._database, llm=llm, embed_model=embed, **options)


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path / "fleet.db")


async def test_the_query_is_scored_and_only_the_answers_query_runs(fleet, asynchronous):
    llm = ScriptedLLM([f"SQLQuery: {COUNT}\nSQLResult: 9", "Two ships."], f"```sql\n{COUNT}\n```")
    response = await ask(with_confidence(fleet.engine(llm), threshold=0.9), asynchronous)
    confidence = get_confidence(response)
    assert (str(response), response.metadata["sql_query"]) == ("Two ships.", COUNT)
    assert (confidence.value, confidence.answer, fleet.ran) == (1, COUNT, [COUNT])
    assert len({call.prompt for call in llm.calls[:6]}) == 1
    assert "oars (INTEGER)" in confidence.evidence.context[0]


@pytest.mark.parametrize("options", [{}, {"threshold": 0.9, "enforce": False}])
async def test_a_samples_sql_is_never_executed(fleet, asynchronous, options):
    llm = ScriptedLLM(COUNT, [RAISE, "DROP TABLE ships"])
    engine = with_confidence(fleet.engine(llm, synthesize_response=False), **options)
    assert (str(await ask(engine, asynchronous)), fleet.ran) == ("[(2,)]", [COUNT])


@pytest.mark.parametrize("streaming", [False, True])
async def test_a_withheld_query_is_neither_run_nor_shown(fleet, asynchronous, streaming):
    llm = ScriptedLLM(RAISE, COUNT)
    original = fleet.engine(llm, streaming=streaming)
    response = await ask(with_confidence(original, threshold=0.9), asynchronous)
    said = await tokens_of(response) if streaming else [response.response]
    assert (said, fleet.ran, len(llm.calls)) == ([ABSTENTION], [], 6)
    assert get_confidence(response).abstained
    assert "UPDATE" not in repr(response)
    original.query("Add an oar.")
    assert fleet.ran == [RAISE]


def test_a_query_that_the_database_rejects_has_no_confidence_however_consistent(fleet):
    engine = with_confidence(fleet.engine(ScriptedLLM("SELECT sails FROM ships")), threshold=0.5)
    confidence = get_confidence(response := engine.query("How many sails?"))
    assert (confidence.value, str(response)) == (0, ABSTENTION)
    assert confidence.reason == "The database rejected the query."


async def test_an_engine_that_only_writes_sql_is_scored(fleet, asynchronous):
    engine = fleet.engine(ScriptedLLM(COUNT), sql_only=True, synthesize_response=False)
    response = await ask(with_confidence(engine, threshold=0.9), asynchronous)
    assert (str(response), get_confidence(response).value, fleet.ran) == (COUNT, 1, [])


def test_dropping_sentences_from_a_query_is_refused(fleet):
    estimator = Estimator.preset("long-form", drop_below=0.5)
    with pytest.raises(ValueError, match="drop_below"):
        with_confidence(fleet.engine(ScriptedLLM(COUNT)), estimator)


def test_a_query_whose_samples_failed_runs_only_if_asked_to(fleet):
    engine = fleet.engine(ScriptedLLM(COUNT, ConnectionError()), synthesize_response=False)
    with_confidence(engine, threshold=0.5).query("How many?")
    assert fleet.ran == []
    with_confidence(engine, threshold=0.5, on_failure="serve").query("How many?")
    assert fleet.ran == [COUNT]
