"""The named Estimators. Each function takes a preset's own options, and returns settings."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from uqconf import probes, signals, similarity
from uqconf.probes.entities import SPACY_MODEL
from uqconf.scoring.combiner import DISCOUNTS as DISCOUNTS
from uqconf.scoring.combiner import ClaimMean, Combiner, Mean
from uqconf.scoring.logistic import Logistic
from uqconf.signals.agreement import MeanName
from uqconf.similarity.embedding import EMBEDDING_MODEL
from uqconf.similarity.entailment import NLI_MODEL, fastest_precision
from uqconf.similarity.sql import Executor

Settings = dict[str, Any]

CLAIMS_NLI_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"

# Enough that no other signal overturns a verdict at the usual threshold.
_JUDGE_TO_THE_REST = 4.0


def _by_claims(
    entailment: similarity.Entailment | None, short: similarity.Similarity
) -> tuple[signals.Signal, ...]:
    kinds = (signals.Claims, signals.ClaimAgreement, signals.ClaimSupport)
    return (*(kind(entailment, short) for kind in kinds), signals.Relevance(longest=200))


DEFAULT_PROBES = (probes.Resample(),)
DEFAULT_SIGNALS = _by_claims(None, similarity.Lexical())


def _default() -> Settings:
    return {"signals": DEFAULT_SIGNALS, "combiner": ClaimMean(discounts=DISCOUNTS)}


def _lexical() -> Settings:
    whole = (signals.Agreement(), signals.Support(), signals.Relevance())
    return {"signals": whole, "combiner": Mean(discounts=DISCOUNTS)}


def _rag() -> Settings:
    mixed = (probes.DocumentReordering(), probes.StopWordRemoval(), probes.Resample())
    return {**_default(), "probes": mixed}


def _semantic(
    nli_model: str = CLAIMS_NLI_MODEL,
    embedding_model: str = EMBEDDING_MODEL,
    device: str = "cpu",
    precision: str | None = None,
) -> Settings:
    entailment = similarity.Entailment(nli_model, device, precision or fastest_precision(device))
    semantic = similarity.Semantic(entailment, similarity.Embedding(embedding_model, device))
    return {**_default(), "signals": _by_claims(entailment, semantic)}


def _sim_any(mean: MeanName = "geometric") -> Settings:
    return {
        "probes": (probes.HybridSampling(),),
        "signals": (signals.Agreement(similarity.Jaccard(), mean),),
        "combiner": Mean(),
    }


def _perturbation(
    nli_model: str = NLI_MODEL,
    spacy_model: str = SPACY_MODEL,
    paraphrase: probes.Probe | None = None,
    device: str = "cpu",
    published: bool = False,
) -> Settings:
    strategies = (
        probes.StochasticDecoding(),
        paraphrase or probes.BackTranslation(device=device),
        probes.SentencePermutation(spacy_model, variants=1),
        probes.EntityAmplification(spacy_model, variants=1),
        probes.StopWordRemoval(),
    )
    entailment, rouge = similarity.Entailment(nli_model, device), similarity.RougeL()
    features: list[signals.Signal] = []
    for probe in strategies:
        features += [
            signals.SemanticSets(entailment, probe=probe.name, include_answer=not published),
            signals.LexicalSimilarity(rouge, probe=probe.name, include_answer=not published),
        ]
    features.append(signals.SplitResponse(entailment))
    # One voice among six barely moves a group's signals: "Lyon" against five "Paris" would keep
    # 0.7. Agreement with the answer itself therefore scales the mean.
    guard = [] if published else [signals.Agreement()]
    return {
        "probes": strategies,
        "per_probe": True,
        "signals": (*features, *guard),
        "combiner": Mean(discounts={signal.key: 1.0 for signal in guard}),
    }


def _sql(dialect: str | None = None, executor: Executor | None = None) -> Settings:
    found: list[signals.Signal] = [signals.Agreement(similarity.SqlText(dialect))]
    if executor is not None:
        found.append(signals.Agreement(similarity.SqlResults(dialect, executor), label="results"))
    simplicity = signals.QuerySimplicity(dialect)
    return {
        "signals": (*found, simplicity),
        "combiner": Mean({} if executor is None else {"results": 3.0}, {simplicity.key: 0.05}),
    }


def _final_answer() -> Settings:
    # The reasoning only ranks replies whose conclusions agree equally: it costs at most a tenth.
    reasoning = signals.Agreement(similarity.RougeL(), label="reasoning")
    return {
        "signals": (signals.Agreement(similarity.Conclusion()), reasoning),
        "combiner": Mean(discounts={"reasoning": 0.1}),
    }


def _long_form(nli_model: str | None = None, device: str = "cpu") -> Settings:
    entailment = None if nli_model is None else similarity.Entailment(nli_model, device)
    return {"signals": (signals.SentenceAgreement(entailment),), "combiner": Mean()}


PRESETS: dict[str, Callable[..., Settings]] = {
    "default": _default,
    "lexical": _lexical,
    "rag": _rag,
    "semantic": _semantic,
    "sim-any": _sim_any,
    "perturbation": _perturbation,
    "sql": _sql,
    "final-answer": _final_answer,
    "long-form": _long_form,
}


def settings(name: str, options: Mapping[str, Any]) -> Settings:
    """Return a preset's settings, with the options that are not its own laid over them."""
    if name not in PRESETS:
        raise ValueError(f"There is no preset {name!r}. Choose from: {', '.join(PRESETS)}.")
    build, others = PRESETS[name], dict(options)
    own = {key: others.pop(key) for key in inspect.signature(build).parameters if key in others}
    return {**build(**own), **others}


def self_checking(given: tuple[signals.Signal, ...], combiner: Combiner) -> Settings:
    """These settings with the self-check among the signals, where it can halve a mean."""
    if isinstance(combiner, Mean):
        combiner = replace(combiner, discounts={**combiner.discounts, "self-check": 0.5})
    return {"signals": (*given, signals.SelfCheck()), "combiner": combiner}


def judging(given: tuple[signals.Signal, ...], combiner: Combiner, model: Any) -> Settings:
    """These settings with a judge as the first signal, or for False without one."""
    had = next((signal for signal in given if isinstance(signal, signals.Judge)), None)
    others = tuple(signal for signal in given if signal is not had)
    if model is False:
        return {"signals": others, "combiner": _without(signals.Judge.name, combiner)}
    judge = had or signals.Judge()
    if had is None and isinstance(combiner, Mean):
        rest = {signal.key for signal in others} - combiner.discounts.keys()
        rest -= combiner.covered(rest) if isinstance(combiner, ClaimMean) else set()
        weight = _JUDGE_TO_THE_REST * (sum(combiner.weights.get(key, 1.0) for key in rest) or 1)
        combiner = replace(combiner, weights={**combiner.weights, judge.key: weight})
    elif had is None and isinstance(combiner, Logistic):
        combiner = replace(combiner, discounts={**combiner.discounts, judge.key: 1.0})
    judge = judge if model is True else judge.using(model)
    return {"signals": (judge, *others), "combiner": combiner}


def _without(key: str, combiner: Combiner) -> Combiner:
    """The combiner less one signal. The other weights of a fit mean nothing without that one's."""
    if not isinstance(combiner, Mean | Logistic):
        return combiner
    weights, discounts = (
        {other: number for other, number in numbers.items() if other != key}
        for numbers in (combiner.weights, combiner.discounts)
    )
    if isinstance(combiner, Logistic) and key in combiner.weights:
        return ClaimMean(discounts=DISCOUNTS | discounts)
    return replace(combiner, weights=weights, discounts=discounts)
