"""Ways to compare two answers, from 0 (they differ) to 1 (they say the same)."""

from uqconf.similarity.base import Similarity
from uqconf.similarity.conclusion import Conclusion
from uqconf.similarity.embedding import Embedding
from uqconf.similarity.entailment import Entailment
from uqconf.similarity.lexical import Lexical
from uqconf.similarity.overlap import Jaccard, Rouge1, RougeL
from uqconf.similarity.semantic import Semantic
from uqconf.similarity.sql import SqlResults, SqlText, SqlType

__all__ = [
    "Conclusion",
    "Embedding",
    "Entailment",
    "Jaccard",
    "Lexical",
    "Rouge1",
    "RougeL",
    "Semantic",
    "Similarity",
    "SqlResults",
    "SqlText",
    "SqlType",
]
