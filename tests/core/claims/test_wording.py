import pytest

from uqconf.claims.structured import fields, split_json
from uqconf.claims.wording import wording, wording_under
from uqconf.text.v1.language import languages

ENGLISH = languages()[0]


def number(text):
    return next(d for d in wording(text, ENGLISH).details if d.kind == "number")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("48 hours", "two days"),
        ("7 days", "within a week"),
        ("1.5 kg", "1,500 g"),
        ("$1.2M", "1.2 million dollars"),
        ("EUR 40", "€40"),
        ("5 pm", "17:00"),
        ("noon", "12:00"),
        ("2024-03-05", "March 5th"),
        ("5 Mar", "2024-03-05T14:00"),
        ("3 to 5 working days", "3 days"),
        ("minus 20 °C", "-20 degrees Celsius"),
        ("-$4.50", "$-4.5"),
    ],
)
def test_one_amount_in_two_forms_is_equal(a, b):
    assert number(a).equals(number(b))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("5 mg", "5 g"),
        ("20 MB", "20 GB"),
        ("$40", "€40"),
        ("5 am", "17:00"),
        ("5 March", "5 May"),
        ("20 °C", "20 °F"),
        ("minus 20 °C", "20 °C"),
        ("$2.5M", "$2.5 billion"),
        ("4 weeks", "1 month"),
    ],
)
def test_amounts_that_look_alike_differ(a, b):
    assert not number(a).equals(number(b))


def test_links_flags_and_identifiers_are_kept_whole():
    found = wording("Use --dry-run, `max_size` and ORD-12 at https://a.example/b.", ENGLISH)
    literals = [detail.key for detail in found.details if detail.kind == "literal"]
    assert literals == ["-dryrun", "maxsize", "ord12", "a.example/b"]


@pytest.mark.parametrize(
    ("text", "denied"),
    [
        ("Guests can view, but cannot edit or print.", {"edit", "print"}),
        ("It is blue and cannot be sold.", {"sold"}),
        ("Cats weigh no more than 8 kg.", set()),
        ("Parking: no", {"park"}),
        ("No, parking is free.", set()),
    ],
)
def test_how_far_a_negation_reaches(text, denied):
    assert wording(text, ENGLISH).denied == denied


def test_a_lead_in_denies_its_items():
    assert wording_under("Print", "Guests cannot", ENGLISH).denied == {"print"}


@pytest.mark.parametrize(
    "passage",
    [
        '{"name": "Ada", "card": {"lastFour": 17, "frozen": false}, "note": null}',
        "{'name': 'Ada', 'card': {'lastFour': 17, 'frozen': False}, 'note': None}",
        'get_user: {"name": "Ada", "card": {"lastFour": 17, "frozen": false}, "note": null}',
    ],
)
def test_json_is_read_as_paths_and_values(passage):
    assert [field[:3] for field in fields(split_json(passage)[1])] == [
        ("Ada", "name", "Ada"),
        ("Ada card", "last four", 17),
        ("Ada card", "frozen", False),
        ("Ada", "note", None),
    ]


@pytest.mark.parametrize("passage", ["See [1] and {braces}.", '{"cut": "off', "[" * 5000 + "]"])
def test_other_text_is_not_json(passage):
    assert split_json(passage) is None
