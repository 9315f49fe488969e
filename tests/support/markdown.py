"""Markdown for the tests of claims."""

from hypothesis import strategies as st

ANSWER = """\
## Export

You can export at any time. To do it:

1. Open **Settings**.
2. Choose `Export`.
3. Wait for the email.

| Plan | Limit |
|---|---|
| Starter | 20 GB |
| Team | 250 GB |

```bash
tool export --all
```
"""

_sentences = st.sampled_from(
    ["A word is 5 kg.", "**The word** is `x`!", "Is é a word?", "One word:"]
)
_lines = st.lists(_sentences, min_size=1, max_size=3).map(" ".join)
_markers = st.sampled_from(["- ", "* ", "1. ", "  - ", "> - "])
_blocks = st.one_of(
    _lines,
    _sentences.map("### {}".format),
    st.lists(st.tuples(_markers, _lines).map("".join), min_size=1, max_size=4).map("\n".join),
    st.lists(_sentences, min_size=1, max_size=3).map(
        lambda cells: "| A | B |\n|---|---|\n" + "\n".join(f"| {cell} | 2 |" for cell in cells)
    ),
    st.just("```\nword --flag\n```"),
)
documents = st.lists(_blocks, min_size=1, max_size=5).map("\n\n".join)
