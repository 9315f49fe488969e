import json
from pathlib import Path

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough

from langchain_uqconf.testing import ScriptedChatModel
from support import judge as script
from support.providers import ProviderServer

WHO = "Only an Owner can export a workspace, under Settings > Data."
TIME = "An export takes up to 2 hours."
DRAFT = "Good news! Any member can export a workspace under **Settings > Data**. " + TIME


def verdicts(prompt):
    wrong = ("Any member", "Only a guest", "3 days")
    return script.reply(
        prompt,
        *(
            (
                TIME if "takes" in c else WHO,
                "contradicted" if any(w in c for w in wrong) else "supported",
            )
            for c in script.claims_in(prompt)
        ),
    )


def setup(monkeypatch):
    right, wrong = [WHO, TIME], [DRAFT, WHO.replace("an Owner", "a guest"), "It takes 3 days."]
    rows = (
        {"answer": answer, "context": [WHO, TIME], "correct": answer in right}
        for answer in [*right * 3, *wrong]
    )
    Path("labelled.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model = ScriptedChatModel(
        lambda messages: TIME if "How long" in messages[-1].text else DRAFT,
        lambda messages: verdicts(messages[-1].text),
    )
    prompt = ChatPromptTemplate(
        [("system", "Answer from this:\n{context}"), ("user", "{question}")]
    )
    inputs = {"context": lambda _: f"{WHO}\n\n{TIME}", "question": RunnablePassthrough()}
    with ProviderServer(lambda request: verdicts(request.prompt)) as server:
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
        monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
        yield {"rag_chain": inputs | prompt | model | StrOutputParser()}
