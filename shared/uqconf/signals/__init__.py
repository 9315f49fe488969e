"""Ways to turn evidence into a number from 0 to 1, higher for more confidence."""

from uqconf.signals.agreement import Agreement
from uqconf.signals.base import Case, Reading, Signal
from uqconf.signals.claims import ClaimAgreement, Claims, ClaimSupport
from uqconf.signals.judge import Judge
from uqconf.signals.lexical_similarity import LexicalSimilarity
from uqconf.signals.query_simplicity import QuerySimplicity
from uqconf.signals.relevance import Relevance
from uqconf.signals.self_check import PTrue, SelfCheck, VerbalizedConfidence
from uqconf.signals.semantic_sets import SemanticEntropy, SemanticSets
from uqconf.signals.sentences import SentenceAgreement
from uqconf.signals.spectral import Degree, Eccentricity, EigV
from uqconf.signals.split_response import SplitResponse
from uqconf.signals.support import EntailedSupport, Support
from uqconf.signals.token_probability import TokenProbability

__all__ = [
    "Agreement",
    "Case",
    "ClaimAgreement",
    "ClaimSupport",
    "Claims",
    "Degree",
    "Eccentricity",
    "EigV",
    "EntailedSupport",
    "Judge",
    "LexicalSimilarity",
    "PTrue",
    "QuerySimplicity",
    "Reading",
    "Relevance",
    "SelfCheck",
    "SemanticEntropy",
    "SemanticSets",
    "SentenceAgreement",
    "Signal",
    "SplitResponse",
    "Support",
    "TokenProbability",
    "VerbalizedConfidence",
]
