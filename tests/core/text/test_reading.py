import pytest
from hypothesis import given
from hypothesis import strategies as st

from uqconf.text.v1.cleaning import clean
from uqconf.text.v1.language import languages
from uqconf.text.v1.reading import read
from uqconf.text.v1.sentences import sentence_spans, sentences

QUESTION = "Who led the raiders?"

REFUSALS = [
    "I don't know.", "I don’t know", "i dont know", "Unknown", "N/A", "unanswerable",
    "The context does not say.", "The provided documents don't mention who led the raiders.",
    "I'm sorry, but I can't answer that based on the given context.",
    "Sorry, I cannot help with that.", "I am unable to determine who led the raiders.",
    "There is no information about this in the passage.", "Not enough information.",
    "This is not mentioned in the context.", "Not specified.", "No answer found.",
    "The leader cannot be determined from the text.", "I'm not sure.",
    "The context does not say who led them. It only mentions that they came from Denmark.",
    "As an AI language model, I don't have access to that. Please consult a history book.",
    "Based on the context, I do not know. Could you provide more details?",
    "Unfortunately, the answer is not in the provided context.",
    "<think>Rollo?</think>I don't know.", '"I don\'t know."',
    "No lo sé.", "Lo siento, pero el contexto no menciona quién los dirigió.",
    "No tengo suficiente información para responder.",
    "Je ne sais pas.", "Désolé, le contexte ne précise pas qui les a dirigés.",
    "Je n'ai pas assez d'informations pour répondre.",
    "Ich weiß es nicht.", "Der Kontext enthält keine Informationen darüber.",
    "Es tut mir leid, aber das kann ich nicht beantworten.",
    "Das geht aus dem Kontext nicht hervor.",
    "Não sei.", "Desculpe, mas o contexto não menciona isso.", "Não tenho informações suficientes.",
    "我不知道。", "抱歉，上下文中没有提到这一点。", "根据提供的资料，无法回答这个问题。",
    "わかりません。",
]  # fmt: skip

ANSWERS = [
    "Rollo", "No.", "None", "0", "It is not safe.", "No, Rollo did not lead them.",
    "I'm not sure, but I think it was Rollo.", "I don't know for sure, probably Rollo.",
    "The context does not say. However, it was Rollo.",
    "Although the text does not state it, Rollo led them.",
    "Rollo led them. The context does not say when.", "The Tomb of the Unknown Soldier",
    'The song is "I Don\'t Know" by Paul McCartney.', "Rollo did not know the coast.",
    "The warranty does not cover water damage.", "Refunds are not available after 30 days.",
    "No estoy seguro, pero creo que fue Rollo.", "No se puede fumar en el tren.",
    "Je ne suis pas sûr, mais c'était Rollon.", "Ich bin mir nicht sicher, aber es war Rollo.",
    "Não tenho certeza, mas acho que foi Rollo.", "我不确定，但可能是罗洛。", "不安全。",
]  # fmt: skip


@pytest.mark.parametrize("text", REFUSALS)
def test_a_refusal_is_recognised(text):
    assert read(text, None, QUESTION).status == "refusal"


@pytest.mark.parametrize("text", ANSWERS)
def test_an_answer_is_no_refusal_even_after_a_hedge(text):
    assert read(text, None, QUESTION).status == "scored"


@pytest.mark.parametrize("text", ["", " \n", "...", "<think>Rollo</think>", "<think>cut off", "{}"])
def test_a_reply_that_says_nothing_is_empty(text):
    assert read(text, None, QUESTION).status == "empty"


def test_a_structured_answer_that_declines_is_a_refusal():
    assert read("", {"answer": "I don't know", "sources": [1]}, QUESTION).status == "refusal"
    assert read("", {"name": "Rollo", "title": "unknown"}, QUESTION).status == "scored"


@pytest.mark.parametrize(
    ("text", "proper"),
    [
        ("<think>Charles?</think> Rollo", "Rollo"),
        ("Charles? No.</think>Rollo", "Rollo"),
        ("<THINKING>a</THINKING>Rollo<think>b</think>", "Rollo"),
        ("Rollo[1][2].", "Rollo."),
        ("Rollo [1, 2] [^3] [Source 4] (doc 2)【4:0†source】", "Rollo"),
        ("Rollo\nSources: saga.txt", "Rollo"),
        ("[1, 2]", "[1, 2]"),
        ("The result is [1, 2]", "The result is [1, 2]"),
        ("Use x[1] or `items[2]`", "Use x[1] or `items[2]`"),
    ],
)
def test_reasoning_and_citations_are_not_part_of_the_answer(text, proper):
    assert clean(text) == proper


@pytest.mark.parametrize("language", languages(), ids=lambda language: language.code)
def test_no_pattern_in_a_language_file_matches_empty_text(language):
    assert not any(language.pattern(k).search("") for k in ("refusals", "asides", "resumptions"))


def test_sentences_split_in_any_script_but_not_at_a_title():
    assert sentences("Dr. Lee left. She ran.\n你好。再见。") == [
        "Dr. Lee left.",
        "She ran.",
        "你好。",
        "再见。",
    ]


@given(st.text())
def test_sentences_lose_no_word(text):
    kept = "".join(text[start:end] for start, end in sentence_spans(text))
    assert list(filter(str.isalnum, kept)) == list(filter(str.isalnum, text))
