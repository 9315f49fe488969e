"""SelfCheckGPT's NLI method (Manakul, Liusie and Gales 2023), as a baseline."""

from statistics import fmean

from uqconf.text.v1.sentences import sentences


def selfcheck(evidence, entailment):
    """One less the mean, over sentences and samples, of contradiction against entailment.

    Without samples, the passages take their place, and the one that suits a sentence best counts.
    """
    samples = [sample.text for sample in evidence.samples]
    premises, said = samples or evidence.context, sentences(evidence.answer)
    if not premises:
        return 0.0
    found = iter(entailment.infer([(premise, text) for text in said for premise in premises]))
    table = [[next(found) for _ in premises] for _ in said]
    leanings = [[entailed / (entailed + denied) for entailed, denied in row] for row in table]
    return fmean(map(fmean if samples else max, leanings))
