import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsim.stages.phrasing import SentenceSplitter


def split(pieces, language="en"):
    splitter = SentenceSplitter(language)
    return [sentence for piece in pieces for sentence in splitter.push(piece)] + list(splitter.flush())


def test_a_sentence_is_released_when_the_next_word_arrives():
    splitter = SentenceSplitter("en")
    tokens = ["It", " left", " on", " Tuesday.", " It", " arrives", " tomorrow."]
    released = [list(splitter.push(token)) for token in tokens]
    assert released == [[], [], [], [], ["It left on Tuesday."], [], []]
    assert list(splitter.flush()) == ["It arrives tomorrow."]


@pytest.mark.parametrize("sentence", ["Done.", "Done?!", "完了。", "Done\n", '"Done."'])
def test_white_space_alone_releases_nothing(sentence):
    splitter = SentenceSplitter("en")
    assert not any(splitter.push(piece) for piece in [sentence, " ", "", "\n", "\t"])
    assert list(splitter.push("N")) == [sentence.strip()]


def test_a_flushed_splitter_starts_afresh():
    splitter = SentenceSplitter("en")
    splitter.push("Ask Dr. ")
    assert list(splitter.flush()) == ["Ask Dr."]
    assert not splitter.flush()
    assert list(splitter.push("Yes. Go")) == ["Yes."]


# "|" marks each place where a sentence ends.
@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("en", "a reply with no full stop"),
        ("en", "all in lower case.| it still splits"),
        ("en", "That is $3.50.| Pay at shop.example.com/pay?id=4 today."),
        ("en", "Dr. Lee and Mrs. Ortiz are in.| Come by."),
        ("en", "Bring ID, e.g. A passport (i.e. Yours).| Thanks."),
        ("en", "J. K. Lee met John F. Smith.| So did I.| Go to gate B.| Hurry."),
        ("en", "No.| It is closed."),
        ("en", "No.| 5 is too many."),
        ("en", "Order No. 5 is ready.| I said no.| Sorry."),
        ("en", "It is 4.| Then we close."),
        ("en", "48213.| Is that right?"),
        ("en", "Come at 4 p.m. on Jan. 5 or at 9 a.m.| We open then."),
        ("en", "Pens, ink, etc., are in St. Louis on Main St.| It is open."),
        ("en", 'She said "Stop."| Then she left.| (Really.)| **Yes.**| Bye.'),
        ("en", '"Why?" she asked.| "Because."'),
        ("en", "Well... maybe.| Wait…| It is here . . . or not."),
        ("en", "... Hello."),
        ("en", "What?!| Really?| yes!| Good."),
        ("en", "Two steps:|\n1. Open the app|\n\n2. Tap Pay.| 3. Wait."),
        ("en", "Do this: 1. Open it.| 2. Close it."),
        ("en", "Great!| 😊"),
        ("en", "Take 5 mg. daily until Mar. 3.| We are at Ste. 200 in Ft. Worth."),
        ("es", "Viven en EE. UU. desde 2020.| Gracias."),
        ("de", "Wir sind in der Hauptstr. 120.| Danke."),
        ("nl", "Dank u.| Tot ziens."),
        ("en", "All set!|😊 See you on Friday.|👋"),
        ("is", "Hringdu í s. 555 0100 á morgun.| Það kostar 200 kr.| Takk."),
        ("ru", "Адрес: г. Казань, ул. Мира, д. 5, кв. 12.| Это я.| Было в 2024 г.| Спасибо."),
        ("uk", "Це на вул. Франка.| Дякую."),
        ("pl", "Przyjmuje dr. Nowak przy ul. Długiej, ok. godziny.| Hmm.| Tak."),
        ("cs", "Volejte Ing. Novákovi, tzv. Správci.| Děkuji."),
        ("sv", "Vi öppnar kl. 9 på t.ex. Storgatan.| Välkommen."),
        ("it", "Il dott. Rossi c'è.| Grazie."),
        ("tr", "Atatürk Cad. No. 5 adresinde.| Tamam."),
        ("el", "Ο κ. Νίκος είναι εδώ.| Ευχαριστώ."),
        ("hi", "डॉ. शर्मा आज हैं।| धन्यवाद।"),
        ("ar", "سيراك د. أحمد غدا.| شكرا"),
        ("ko", "네.| 3시에 오세요."),
        ("de", "Wir liefern am 4. Mai um 4:30.| Das gilt z. B. Montags, ca. Mittag.| „Gut.“| Danke."),
        ("de-AT", "Es war 2024.| Am 1. Mai."),
        ("es", "Hola, Sra. Ruiz.| ¿Qué tal?| ¡Bien!"),
        ("fr", "Bonjour !| M. Petit est là ?| Oui."),
        ("zh", "你好。|“好的。”|价格是3.5元！|谢谢"),
        ("ja", "「はい。」|そうですか？|ええ。"),
        ("hi", "नमस्ते।| आप कैसे हैं?| ठीक।"),
        ("ar", "كيف حالك؟| بخير.| شكرا"),
    ],
)
def test_sentences_end_where_a_reader_would_end_them(language, marked):
    text = marked.replace("|", "")
    expected = [sentence.strip() for sentence in marked.split("|")]
    assert split([text], language) == expected
    assert split(text, language) == expected


@pytest.mark.parametrize("blank", ["", " ", "\n \n"])
def test_a_blank_reply_has_no_sentences(blank):
    assert split([blank]) == []


FRAGMENTS = [*' \n.!?…。"“)*,:1AIx', ". ", ". ", "Dr", "No", "St", "e.g", "etc", "42", "gate", " " * 45]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=40).map("".join)


@settings(max_examples=300)
@given(texts, st.lists(st.integers(0, 120)), st.sampled_from(["en", "de"]))
def test_the_cuts_change_nothing_and_no_text_is_lost(text, cuts, language):
    edges = [0, *sorted(cuts), None]
    pieces = [text[edges[index] : edges[index + 1]] for index in range(len(edges) - 1)]
    sentences = split([text], language)
    assert split(pieces, language) == split(text, language) == sentences

    rest = text
    for sentence in sentences:
        assert sentence == sentence.strip() != ""
        assert rest.lstrip().startswith(sentence)
        rest = rest.lstrip().removeprefix(sentence)
    assert not rest.strip()
