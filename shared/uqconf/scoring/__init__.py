"""From evidence to a Confidence."""

from uqconf.scoring.combiner import Combiner, Mean
from uqconf.scoring.measuring import case_of, conclude, measure, stamp
from uqconf.scoring.recipe import reads_claims

__all__ = ["Combiner", "Mean", "case_of", "conclude", "measure", "reads_claims", "stamp"]
