import pytest
from llama_index.core.evaluation import BatchEvalRunner
from pydantic import BaseModel

from llamaindex_adapter.kit import QUESTION, TEXTS, Shelf, ask, client, engine_of, sure, unsure
from llamaindex_uqconf import ConfidenceEvaluator
from llamaindex_uqconf.testing import ScriptedLLM
from uqconf import Estimator


async def test_it_runs_in_a_batch_with_the_engines_own_prompts():
    llm = ScriptedLLM("Rollo", lambda call: "Rollo" if "Who led?" in call.prompt else "Odo")
    runner = BatchEvalRunner({"confidence": ConfidenceEvaluator(llm, threshold=0.5, samples=2)})
    engine = engine_of(llm, Shelf(page=4))
    results = (await runner.aevaluate_queries(engine, ["Who led?", "Who won?"]))["confidence"]
    assert [(r.query, r.score, r.passing) for r in results] == [
        ("Who led?", 1, True),
        ("Who won?", 0, False),
    ]
    assert '"Odo"' in results[1].feedback
    assert len({call.prompt for call in llm.calls}) == 2


@pytest.mark.parametrize("contexts", [TEXTS, None])
def test_it_scores_plain_text_and_passes_no_judgement_without_a_threshold(contexts):
    result = ConfidenceEvaluator(sure()).evaluate(QUESTION, "Rollo", contexts)
    assert (result.score, result.passing, result.invalid_result) == (1, None, False)


async def test_it_reads_a_stream(asynchronous):
    response = await ask(engine_of(unsure(), streaming=True), asynchronous)
    evaluator = ConfidenceEvaluator(sure())
    if asynchronous:
        result = await evaluator.aevaluate_response(QUESTION, response)
    else:
        result = evaluator.evaluate_response(QUESTION, response)
    assert (result.response, result.score, response.response_txt) == ("Rollo", 1, "Rollo")


class Raid(BaseModel):
    leader: str


def test_a_structured_response_is_compared_with_structured_samples():
    llm = ScriptedLLM('{"leader": "Rollo"}')
    response = engine_of(llm, output_cls=Raid).query(QUESTION)
    assert ConfidenceEvaluator(llm).evaluate_response(QUESTION, response).score == 1
    assert len({call.prompt for call in llm.calls}) == 1


def test_failed_samples_give_an_invalid_result():
    evaluator = ConfidenceEvaluator(ScriptedLLM(ConnectionError()), threshold=0.5)
    result = evaluator.evaluate(QUESTION, "Rollo", TEXTS)
    assert (result.score, result.passing, result.invalid_result) == (None, False, True)
    assert "ConnectionError" in result.invalid_reason


def test_it_can_be_called_again_and_again_with_a_real_client(server):
    evaluator = ConfidenceEvaluator(client("openai", server), samples=2)
    assert [evaluator.evaluate(QUESTION, "Rollo", TEXTS).score for _ in range(3)] == [1] * 3


def test_a_greeting_passes_with_no_score_to_average():
    evaluator = ConfidenceEvaluator(sure(), Estimator(), threshold=0.6)
    result = evaluator.evaluate("Hi", "Hello! How can I help you today?", TEXTS)
    assert (result.score, result.passing, result.invalid_result) == (None, True, False)


def test_with_no_samples_it_checks_the_contexts_alone():
    evaluator = ConfidenceEvaluator(llm := sure(), Estimator(), samples=0)
    offline = Estimator().score("Rollo", question=QUESTION, context=TEXTS)
    assert (evaluator.evaluate(QUESTION, "Rollo", TEXTS).score, llm.calls) == (offline.value, [])


def test_it_needs_a_query_and_a_response():
    with pytest.raises(ValueError, match="a query and a response"):
        ConfidenceEvaluator(sure()).evaluate_response(QUESTION)
