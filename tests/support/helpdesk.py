"""A small help centre, and a model's replies on it, for the examples in the manual."""

import itertools
import re

from support import judge

ARTICLES = [
    "Storage. The Team plan includes 20 GB of storage per user. "
    "Extra storage costs $4 per 10 GB a month.",
    "Refunds. Annual plans can be refunded within 30 days of purchase. "
    "To ask for a refund, open Settings > Billing. The money arrives in 5 business days.",
]
REFUND = "Can I get a refund on my annual plan?"
STORAGE = "How much storage does the Team plan include?"

_GB = "Great question! The Team plan includes **{} GB** of storage per user."
# The answer, and then its five samples. The answer on storage is wrong.
REPLIES = {
    REFUND: [
        "Yes, you can! Annual plans can be refunded within **30 days** of purchase.",
        "Of course. You can get a refund on an annual plan within 30 days of purchase.",
        "Yes. Annual plans can be refunded within 30 days.",
        "Sure! Annual plans can be refunded within 30 days of purchase.",
        "Yes, within 30 days of purchase. To ask for a refund, open Settings > Billing.",
        "You can: annual plans can be refunded within **30 days** of purchase.",
    ],
    STORAGE: [_GB.format(size) for size in (75, 20, 75, 20, 20, 20)],
}


def _asked(prompt):
    return max(REPLIES, key=prompt.rfind)


def answer(prompt):
    return REPLIES[_asked(prompt)][0]


def sampler():
    """A function from a prompt to the next of its samples, or to a judge's verdicts."""
    turns = {question: itertools.cycle(replies[1:]) for question, replies in REPLIES.items()}
    return lambda prompt: verdicts(prompt) if "<q-" in prompt else next(turns[_asked(prompt)])


def verdicts(prompt):
    """Quotes the sentence with most of a claim's words, as support if it has the same figures."""
    passages = re.findall(r"<passage-\w+ n=\"\d+\">(.*?)</passage-", prompt, re.DOTALL)
    sentences = re.split(r"(?<=\.)\s+", " ".join(passages))

    def line(claim):
        words = set(re.findall(r"\w+", claim))
        quote = max(sentences, key=lambda text: len(words.intersection(re.findall(r"\w+", text))))
        same = set(re.findall(r"\d+", claim)) <= set(re.findall(r"\d+", quote))
        return quote, "supported" if same else "contradicted"

    return judge.reply(prompt, *map(line, judge.claims_in(prompt)))
