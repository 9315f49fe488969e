import pytest
from hypothesis import given
from hypothesis import strategies as st

from uqconf.similarity import Lexical

compare = Lexical().compare

SAME = [
    ("Who led the raiders?", "Rollo", "The raiders were led by Rollo."),
    ("Who led the raiders?", "Rollo", "It was Rollo, a Viking chief from the north."),
    ("Who led the raiders?", "**ROLLO**", "rollo"),
    ("Who led the raiders?", "Rollo", "Rollo, not Charles."),
    ("Who led the raiders?", "Rollo", "I'm not sure, but I think it was Rollo."),
    ("Who wrote Emma?", "Jane Austen wrote Emma.", "Emma was written by Jane Austen."),
    ("How many moons?", "two", "2"),
    ("How many moons?", "One.", "It has 1 moon."),
    ("How many moons?", "twenty-one", "21"),
    ("How many?", "1,000", "1000"),
    ("How many?", "one thousand", "1 000"),
    ("How many?", "1.5 million", "1,500,000"),
    ("How many?", "two million", "2 million"),
    ("How much?", "$5.50", "5.5 dollars"),
    ("How much?", "50%", "fifty percent"),
    ("How far?", "12 km", "12km"),
    ("When?", "nineteen eighty-four", "1984"),
    ("Who wrote it?", "J.K. Rowling", "J. K. Rowling"),
    ("Who wrote it?", "J K Rowling", "J.K. Rowling"),
    ("What is the rule?", "Guests must not smoke.", "Guests may not smoke."),
    ("What is the rule?", "Staff must wear a badge.", "Staff must wear a badge, as you may know."),
    ("When?", "At 3 p.m.", "3PM"),
    ("Is it safe?", "It DOESNT burn.", "It does not burn."),
    ("한국의 수도는?", "서울", "한국의 수도는 서울입니다."),
    ("How far?", "12 km", "12 km (7.5 miles)"),
    ("How far?", "12 km", "twelve kilometres"),
    ("When?", "May 1, 2021", "1st May 2021"),
    ("When?", "2021-05-01", "05/01/2021"),
    ("Which war?", "World War II", "World War 2"),
    ("Which king?", "Henry VIII", "Henry the eighth"),
    ("Where?", "Zürich", "Zurich"),
    ("Where?", "the U.S.", "the US"),
    ("Who?", "Spider-Man", "Spiderman"),
    ("Which colours?", "red, green and blue", "blue, green and red"),
    ("Is it safe?", "Yes", "Yes, it is safe."),
    ("Is it safe?", "Yes.", "It is safe."),
    ("Is it safe?", "No", "It is not safe."),
    ("Is it safe?", "It isn't safe", "It is not safe."),
    ("Is it safe?", "No.", "No, it can cause burns."),
    ("Who is older, Ann or Bo?", "Ann", "Ann is older than Bo."),
    ("Is it in Paris or Lyon?", "Lyon", "It is in Lyon, not Paris."),
    ("", "Paris is the capital of France", "The capital of France is Paris"),
    ("", "dos", "2"),
    ("¿Cuántos hijos tiene?", "Tiene dos hijos.", "2"),
    ("¿Cuántos habitantes hay?", "1.000", "mil"),
    ("Combien de lunes a Mars ?", "Mars a deux lunes.", "2"),
    ("Combien de pages a le livre ?", "quatre-vingt-dix", "90"),
    ("Wie viele Monde hat der Mars?", "Der Mars hat zwei Monde.", "2"),
    ("Wie hoch ist der Preis?", "1.000,50 Euro", "1000,5 €"),
    ("Quantas luas tem Marte?", "Marte tem duas luas.", "2"),
    ("Quem escreveu o livro?", "Foi no Porto", "Porto"),
    ("火星有几颗卫星？", "火星有两颗卫星。", "2颗"),
    ("有多少人？", "三万五千人", "35000人"),
    ("有多少人？", "3.5万", "35,000"),
    ("中国的首都是哪里？", "北京", "中国的首都是北京。"),
    ("日本の首都はどこですか？", "東京", "日本の首都は東京です。"),
    ("Какая столица России?", "Москва", "Столица России — Москва."),
    ("भारत की राजधानी क्या है?", "दिल्ली", "भारत की राजधानी दिल्ली है।"),
    ("เมืองหลวงของไทยคืออะไร", "กรุงเทพ", "เมืองหลวงของไทยคือกรุงเทพ"),
]

LONG = (
    "The committee met in the old town hall on a wet evening and voted to {} the new harbour plan"
)
DIFFERENT = [
    (
        "What was Rollo's horse called?",
        "Rollo's horse was called Koen",
        "Rollo's horse was called Gisela",
    ),
    ("", "Rollo's horse was called Koen", "Rollo's horse was called Gisela"),
    ("What was his horse?", "A big brown stallion named Koen", "A big brown stallion named Gisela"),
    ("What was Rollo's horse called?", "Rollo's horse", "Rollo's horse was called Koen"),
    ("Who?", "John Smith", "John Brown"),
    ("Who lives at York House?", "The Duke of York", "The Duke of Kent"),
    ("", "The north gate is not open on holidays", "The north gate is not closed on holidays"),
    (
        "",
        "The committee met in the old town hall last week, and accepted with no debate",
        "The committee met in the old town hall last week, and rejected",
    ),
    ("Who?", "George W Bush", "George H W Bush"),
    ("Who?", "George W. Bush", "George H. W. Bush"),
    ("What is the rule?", "Staff must wear a badge.", "Staff may wear a badge."),
    ("Who gets a bonus?", "All night nurses get one.", "Some night nurses get one."),
    ("¿Cuál es la regla?", "El cliente debe pagar.", "El cliente puede pagar."),
    ("Quelle est la règle ?", "Le client doit payer.", "Le client peut payer."),
    ("Was ist die Regel?", "Der Gast muss zahlen.", "Der Gast kann zahlen."),
    ("Qual é a regra?", "O cliente deve pagar.", "O cliente pode pagar."),
    ("Who led them?", "Rollo", "It was not Rollo."),
    ("Who led them?", "Charles", "Rollo, not Charles."),
    ("Who led them?", "Rollo", "Rollo or Charles"),
    ("Is it safe?", "It is safe", "It is not safe"),
    ("", "It is safe", "It isn't safe"),
    ("Is it safe?", "Yes", "No"),
    ("Is it safe?", "Yes", "It is not safe."),
    ("Is it safe?", "Yes, the label covers it.", "No, the label covers it."),
    ("", "It is", "It is not"),
    (
        "",
        "Take it with food and water every morning",
        "Take it without food and water every morning",
    ),
    (
        "",
        "The drug is safe for children over twelve",
        "The drug is unsafe for children over twelve",
    ),
    (
        "",
        "It is safe for adults and not safe for kids",
        "It is not safe for adults and safe for kids",
    ),
    ("", LONG.format("accept"), LONG.format("reject")),
    ("", LONG.format("fund"), LONG.format("not fund")),
    ("", LONG.format("spend 300 euros on"), LONG.format("spend 400 euros on")),
    ("When?", "14 December 1972", "11 December 1972"),
    ("When?", "14 December 1972", "14 November 1972"),
    ("When?", "05/01/2021", "01/05/2021"),
    ("When?", "at 3 pm", "at 3 am"),
    ("When?", "in 1970", "in the 1970s"),
    ("How cold?", "-5 degrees", "5 degrees"),
    ("How much?", "1.5", "15"),
    (
        "What colour?",
        "A shiny metallic teal with chrome trim",
        "A shiny metallic maroon with chrome trim",
    ),
    ("Which address?", "Write to bob@acme.com", "Write to bob@acme.org"),
    ("Which model?", "GPT-4", "GPT-4o"),
    ("What is the capital?", "Sydney", "The capital is Canberra, although Sydney is larger."),
    ("Who led them?", "Rollo's brother Odo led them.", "It was Rollo's young cousin Hugh."),
    ("How long?", "It takes 45 minutes.", "It takes 1 hour and 45 minutes."),
    ("How tall?", "6 feet", "6 feet 4 inches"),
    ("How long?", "45 minutes", "20 to 45 minutes"),
    ("How old?", "Over 18", "Under 18"),
    ("How many?", "At least 5", "At most 5"),
    ("How much?", "5 million", "5 billion"),
    ("How much?", "$5", "€5"),
    ("How much?", "Take 5 mg daily", "Take 5 g daily"),
    ("How many?", "one son", "two sons"),
    ("How many?", "3 cats and 2 dogs", "2 cats and 3 dogs"),
    ("What was the score?", "3-1", "1-3"),
    ("What is 2 + 2?", "2 + 2 is 4", "2 + 2 is 5"),
    ("Was it 1990 or 1991?", "1990", "1991"),
    ("Which version?", "3.11.2", "3.11.7"),
    ("Which version?", "Python 3.1", "Python 3.10"),
    ("Which king?", "Henry VII", "Henry VIII"),
    ("Which language?", "C++", "C#"),
    ("Which language?", "C", "C++"),
    ("Which vitamin?", "Vitamin A", "Vitamin C"),
    ("Which option?", "A", "B"),
    ("Which state?", "Virginia", "West Virginia"),
    ("Which is larger?", "x > y", "x < y"),
    ("Who is older, Ann or Bo?", "Ann is older than Bo.", "Bo is older than Ann."),
    ("Is it in Paris or Lyon?", "It is in Paris.", "It is in Lyon."),
    ("Who won?", "Ann beat Bo", "Bo beat Ann"),
    ("", "👍", "👎"),
    ("¿Es seguro?", "Es seguro.", "No es seguro."),
    ("¿Cuántos hijos tiene?", "Tiene un hijo.", "Tiene dos hijos."),
    ("¿Quién ganó?", "Mario", "Maria"),
    ("Est-ce sûr ?", "C'est sûr.", "Ce n'est pas sûr."),
    ("Ist es sicher?", "Es ist sicher.", "Es ist nicht sicher."),
    ("Wie hiess das Pferd?", "Das Pferd hiess Koen.", "Das Pferd hiess Gisela."),
    ("É seguro?", "É seguro.", "Não é seguro."),
    ("安全吗？", "这是安全的。", "这是不安全的。"),
    ("中国的首都是哪里？", "中国的首都是北京。", "中国的首都是南京。"),
    ("火星有几颗卫星？", "火星有两颗卫星。", "火星有三颗卫星。"),
    ("日本の首都はどこですか？", "日本の首都は東京です。", "日本の首都は京都です。"),
    ("好きな果物は？", "答えはりんごです", "答えはみかんです"),
    ("Какая столица России?", "Столица России — Москва.", "Столица России — Казань."),
]


@pytest.mark.parametrize(("question", "a", "b"), SAME)
def test_answers_that_differ_only_in_form_agree(question, a, b):
    assert compare(a, b, question) >= 0.8


@pytest.mark.parametrize(("question", "a", "b"), DIFFERENT)
def test_answers_that_differ_in_one_thing_that_matters_disagree(question, a, b):
    assert compare(a, b, question) < 0.45


def test_sentences_that_give_the_same_name_agree_despite_other_details():
    a = "The raiders were led by Rollo, who later became Duke of Normandy."
    assert compare(a, "Rollo led the raiders up the Seine.", "Who led the raiders?") >= 0.6


PIECES = [text for case in SAME + DIFFERENT for text in case]
texts = st.one_of(st.text(max_size=40), st.lists(st.sampled_from(PIECES), max_size=3).map(" ".join))


@given(texts, texts, texts)
def test_similarity_is_symmetric_and_between_0_and_1(a, b, question):
    assert 0 <= compare(a, b, question) <= 1
    assert compare(a, b, question) == pytest.approx(compare(b, a, question))


@given(st.integers(0, 10**9), st.integers(0, 10**9))
def test_numbers_agree_exactly_when_they_are_equal(a, b):
    sentence = "The old harbour bridge carried {} lorries last winter."
    assert compare(sentence.format(f"{a:,}"), sentence.format(a)) == 1
    assert (compare(sentence.format(f"{a:,}"), sentence.format(b)) > 0.1) == (a == b)
