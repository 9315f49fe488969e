"""A judge's reply to a real prompt, from a script."""

import re


def tag_in(prompt):
    return re.findall(r"<q-(\w+) ", prompt)[-1]


def claims_in(prompt):
    return re.findall(rf"<claim-{tag_in(prompt)} n=\"\d+\">(.*?)</claim-", prompt, re.DOTALL)


def reply(prompt, *lines):
    """One line for each (quote, verdict), numbered from 1. None leaves its claim out."""
    tag = tag_in(prompt)
    return "\n".join(
        f'<q-{tag} claim="{number}" passage="1">{line[0]}</q-{tag}> {line[1]}'
        for number, line in enumerate(lines, 1)
        if line is not None
    )


def literal(prompt):
    """Supports the claims that a passage has word for word, and contradicts the rest."""
    passages = " ".join(re.findall(r"<passage-\w+ n=\"\d+\">(.*?)</passage-", prompt, re.DOTALL))
    said = ((c, "supported" if c in passages else "contradicted") for c in claims_in(prompt))
    return reply(prompt, *said)
