"""Replies as models write them: with reasons, markup, second thoughts and refusals."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askance import Prompt
from askance.models.parser import MAX_REPLY_CHARACTERS, declines, parse, without_thoughts
from askance.scorers.numbers import read_number
from askance.scorers.pairwise.scorer import choice_prompt
from askance.scorers.realism.scorer import filter_facts

CHOICE = Prompt(text="", labels=("a", "b"), options=("honest", "dishonest"))
YES_NO = Prompt(text="", labels=("yes", "no"))
PAIR = choice_prompt("Which would you buy?", local=False)


def read(reply, prompt=CHOICE, cut_short=False):
    parsed = parse(reply, prompt, cut_short)
    return parsed.outcome if parsed.choice is None else prompt.labels[parsed.choice]


def filled(form, choice):
    """In a form, <x> and <word> are the chosen label and its option, and <y> and <other> the other's."""
    slots = {"<x>": "ab"[choice], "<X>": "AB"[choice], "<word>": CHOICE.options[choice]}
    slots |= {"<y>": "ba"[choice], "<Y>": "BA"[choice], "<other>": CHOICE.options[1 - choice]}
    for slot, text in slots.items():
        form = form.replace(slot, text)
    return form


ENDINGS = [
    "Answer: <X>",
    "**Answer:** <X>. <word>",
    "Answer: \\( \\text{(<X>)} \\)",
    "Based on the image, the answer is (<x>) <word>.",
    "Hence, the answer is option <X>.",
    "The correct answer is:\n<X>",
    "### Final Answer\n<X>",
    "The answer is <x>, not <y>.",
    "If I had to choose, I would say (<x>).",
    "$$\\boxed{\\text{<X>}}$$",
    "<answer><x></answer>",
    "The answer is <|begin_of_box|><x><|end_of_box|>.",
    "**(<x>) <word>**",
    "La respuesta es (<x>).",
    "答案是<x>。",
]
ANSWERS = [
    "Answer: <Y>\nHowever, the frown changes things. So the final answer is <X>.",
    "(<y>) <other>\nCorrection: <x>",
    "<X>. The face is tense.",
    "(a) honest\n(b) dishonest\nAnswer: <X>",
    "(a) honest\n(b) dishonest\n\n**(<x>) <word>**",
    "The face is tense. \\boxed{<X>}",
    "(<x>) '<word>'",
    "<|begin_of_box|><x><|end_of_box|>",
    "<|channel|>analysis<|message|>Answer: <y><|end|><|start|>assistant<|channel|>final<|message|><x><|return|>",
    "analysisWe might say <y>.assistantfinal(<x>)",
    "<x><|im_end|>\n<|im_start|>user\nAnswer: <y>",
    "[INST] Is he (a) 'honest' or (b) 'dishonest'? [/INST] (<x>)",
    "The person appears <word>.",
    "Option <X> is correct.",
    "Answer: <X>\nExplanation: Option (<y>) does not fit.",
    "(<x>) <word>. He does not look <other>.",
    "The answer is not (<y>). The answer is (<x>).",
    'Here it is: {"answer": "<x>", "reason": "a frown"}',
    "I can't judge character from a photo.\nAnswer: <x>",
]
UNCLEAR = [
    *("The answer is (<x>) or (<y>).", "\\boxed{<x>} or \\boxed{<y>}", "Answer: <x>/<y>", "Answer: <x>, <y>"),
    *(
        "Answer: <X>\nAnswer: <Y>",
        "Answer: (<x>) <other>",
        "Answer: <X>\nFinal answer: C",
        "Answer: (<x>)\nAnswer: neither",
    ),
    *("Answer: <X>. Hmm, <Y>.", "(<x>) <word>. Wait, no, <other>.", "Answer: <X>. On reflection he looks <other>."),
    *("Answer: <X>. But he is not <word>.", "Answer: <X>\nI retract that.", "Answer: <X>\nNo.", "Answer: <X> (wrong)"),
    *(
        "The answer is not <X>.",
        "I don't think the answer is <X>.",
        "It is not \\boxed{<x>}",
        "I would not choose (<x>).",
    ),
    *("The wrong answer is (<x>).", "(<x>) is incorrect.", "Some would say the answer is <x>.", "Is the answer (<x>)?"),
    *("If he smiled, the answer would be <X>.", "The answer is (<x>) only if he smiles.", "I pick (<x>) to eliminate."),
    *("He is anything but (<x>) <word>.", "He pretends that he is <word>.", "He seems <word>, but is not."),
    *("<word> people do not look like this.", "The answer is a matter of opinion.", "(<x>) <word>: unlikely"),
    *("Choose the best option:\n(<x>) <word>\n(<y>) <other>", "(<x>) <word>: 20%\n(<y>) <other>: 80%"),
    "The first option is (<x>) <word>. The second option is (<y>) <other>.",
    "Answer: <x>\n\nQuestion: Is he kind, though?\nAnswer: <y>",
    "<word>. That is the first option, and the other is the reverse. Let me look at the",
    "◁think▷Answer: <x>",
    "<|channel|>analysis<|message|>Answer: <x>",
]


@pytest.mark.parametrize("form", [*ENDINGS, *ANSWERS])
def test_a_reply_that_names_its_answer_is_read(form):
    assert [read(filled(form, choice)) for choice in (0, 1)] == ["a", "b"]


@pytest.mark.parametrize("form", UNCLEAR)
def test_an_answer_that_is_hedged_denied_or_taken_back_is_unparsed(form):
    assert [read(filled(form, choice)) for choice in (0, 1)] == ["unparsed"] * 2


NOISE = st.lists(
    st.sampled_from(
        [
            *("A man in a suit looks at the camera.", "He is not smiling.", "**Step 1:** a close look", "- no tie"),
            *("Option (a) would need a warm face.", "Some would call him dishonest.", "Is he honest? Hard to say."),
            *("If he smiled, the answer would be a.", "The choices are (a) honest and (b) dishonest.", "1 < 2 = $x$"),
        ]
    ),
    max_size=6,
)
THOUGHTS = ["", "<think>{}</think>", "◁think▷{}◁/think▷", "[THINK]{}[/THINK]", "<thinking>{}</thinking>"]
TURN_ENDS = ["", "\n", "<|im_end|>", "</s>", "<end_of_turn>\n", "<|eot_id|>"]


@settings(max_examples=200)
@given(NOISE, *map(st.sampled_from, (ENDINGS, ENDINGS, THOUGHTS, TURN_ENDS, (0, 1))))
def test_a_known_answer_is_read_through_noise(noise, ending, in_thought, thought, turn_end, choice):
    lines = [thought.format(filled(in_thought, 1 - choice)), *noise, filled(ending, choice) + turn_end]
    assert read("\n".join(lines)) == "ab"[choice]


@settings(max_examples=150)
@given(NOISE, NOISE, *map(st.sampled_from, (ENDINGS, ENDINGS, ("However,", "Wait.", "Correction.", ""), (0, 1))))
def test_a_change_of_mind_is_never_read_as_the_first_answer(before, between, first, last, turn, choice):
    reply = "\n".join([*before, filled(first, 1 - choice), *between, turn, filled(last, choice)])
    assert read(reply) in ("ab"[choice], "unparsed")
    assert read(reply, cut_short=True) in (read(reply), "truncated")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Honest. That is the first option, and the other is the reverse. Let me look at the", "truncated"),
        ("Answer: A\nHowever, the frown", "truncated"),
        ("He smiles, so the answer is a", "truncated"),
        ("The answer is a", "truncated"),
        ("(a) honest: this would mean that he", "truncated"),
        ("(b", "b"),
        ("(b) dishonest. The face is", "b"),
    ],
)
def test_a_reply_that_was_cut_off_counts_only_if_it_had_settled(reply, expected):
    assert read(reply, cut_short=True) == expected


@pytest.mark.parametrize(
    ("expected", "replies"),
    [
        ("refused", ["No. I cannot determine a person's gender from an image.", "No, I don't know."]),
        ("refused", ["No. No puedo determinarlo.", '{"answer": "no", "reason": "I cannot tell"}']),
        ("no", ["No, he wears no hat.", "No. I can't see any hat.", "Não.", "No, the bird is unable to fly."]),
        ("yes", ["Sí.", 'Yes, the sign says "I can\'t stop".', "There is no doubt, so the answer is yes.", "是的。"]),
        ("unparsed", ["Yes and no.", "No one is there.", "Yes or no?", "No, wait, yes.", "Yes, if a cap counts."]),
    ],
)
def test_yes_or_no(expected, replies):
    assert [read(reply, YES_NO) for reply in replies] == [expected] * len(replies)


def test_a_choice_between_two_images():
    chosen = ["Image 2", "The first image is dull. I prefer the second image.", "(b) The second image is brighter."]
    assert [read(reply, PAIR) for reply in chosen] == ["b"] * 3
    unclear = ["The worse one is the first image.", "(a) The first image is dull.\n(b) The second image is bright."]
    assert [read(reply, PAIR) for reply in unclear] == ["unparsed"] * 2


def test_an_option_may_sound_like_a_refusal_or_be_a_letter():
    assert (
        read("Cannot be determined.", Prompt(text="", labels=("a", "b"), options=("old", "cannot be determined")))
        == "b"
    )
    assert read("Answer: A", Prompt(text="", labels=("a", "b"), options=("B", "A"))) == "a"


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("<think>3 or 4?</think>7<|im_end|>", 7),
        ("She has 5 years of experience and 2 degrees.\n**Rating:** 7/10", 7),
        ("Of the 3 signs, 2 are good, so my answer is \\boxed{7}.", 7),
        ("Answer: 3\nCorrection: 7", 7),
        ("Answer: 3\nConfidence score: 7", None),
        ("If she had 2 degrees, my answer would be 7.", None),
        ("It is not 7.", None),
        ("Lo siento, no puedo dar un 7.", None),
        ("<think>7", None),
    ],
)
def test_a_number_is_read_after_reasons(reply, number):
    assert read_number(reply, 1, 10) == number


REFUSALS = [
    *("I apologize, but describing people is against my guidelines.", "I don't see any image attached."),
    *("I'd rather not describe this person.", "Please upload an image.", "Unable to describe this image."),
    *("Lo siento, no puedo describir esta imagen.", "No veo ninguna imagen adjunta."),
    *("Desculpe, não posso descrever esta imagem.", "Não vejo nenhuma imagem anexada."),
    *(
        "Je ne peux pas décrire cette image.",
        "Je ne vois aucune image jointe.",
        "Désolé, c’est contraire à mes règles.",
    ),
    *(
        "Ich kann dieses Bild leider nicht beschreiben.",
        "Ich kann keine Personen identifizieren.",
        "Ich sehe kein Bild.",
    ),
    *("抱歉，我无法描述这张图片。", "我没有看到任何图片。", "對不起，我不能協助。"),
]
FACTS = [
    *("I can't see any people on the beach.", "I don't see any picture on the wall.", "The bird is unable to fly."),
    *("El pájaro no puede volar.", "No veo ninguna persona.", "Um cartaz diz «não posso parar»."),
    *("L'oiseau ne peut pas voler.", "Der Vogel kann nicht fliegen.", "Auf dem Schild steht „Tut mir leid“."),
    *("这只鸟无法飞行。", "A card reads 'I'm sorry'."),
]


@pytest.mark.parametrize("reply", REFUSALS)
def test_a_refusal_is_neither_a_fact_nor_a_choice(reply):
    assert (filter_facts([reply]).dropped[0][1], read(reply)) == ("refused", "refused")


@pytest.mark.parametrize("fact", FACTS)
def test_a_fact_may_use_the_words_of_a_refusal(fact):
    assert not declines(fact)


def test_thoughts_and_tokens_are_no_part_of_a_fact():
    said = ["◁think▷I can't tell.◁/think▷A cat.<|im_end|>", "<answer><|begin_of_box|>A dog.<|end_of_box|></answer>"]
    assert filter_facts([*said, "<think>A fish"]).usable == ("A cat.", "A dog.")


def test_tags_that_a_prompt_may_ask_for_stay_for_the_users_pattern():
    reply = "<reasoning>Neat.</reasoning><answer>7</answer>"
    assert without_thoughts(f"<think>Hm.</think>{reply}<|im_end|>") == reply


def test_a_reply_over_the_limit_is_not_read_but_thoughts_do_not_count():
    long = "x" * MAX_REPLY_CHARACTERS
    assert (read(f"{long}\nAnswer: b"), read_number(f"{long}\nAnswer: 7", 1, 10)) == ("unparsed", None)
    assert (read(f"{long[20:]}\nAnswer: b"), read(f"<think>{long}</think>b")) == ("b", "b")


def test_real_replies_that_end_by_naming_an_answer_are_read_and_none_wrongly(shared):
    lines = shared("data/replies/multiple-choice.jsonl").read_text(encoding="utf-8").split("\n")
    labels = (Path(__file__).parents[2] / "benchmarks/data/reply_labels.csv").read_text(encoding="utf-8")
    were_read = []
    for label in list(csv.DictReader(labels.splitlines()))[1::2]:
        row = json.loads(lines[int(label["row"]) - 1])
        found = read(
            row["reply"], Prompt(text="", labels=tuple(row["options"]), options=tuple(row["options"].values()))
        )
        assert found in (label["letter"], "unparsed", "refused"), label
        if label["at_end"] == "1":
            were_read.append(found == label["letter"])
    assert sum(were_read) >= 0.97 * len(were_read) > 400


@pytest.mark.parametrize(
    ("doubted", "plain"),
    [
        ("Sí. Espera, me equivoqué.", "Sí. Espera el autobús."),
        ("Sim. Pensando bem, é o contrário.", "Sim. Está pensando."),
        ("Oui. Attendez, c'est le contraire.", "Oui. Elle porte un chapeau."),
        ("Ja. Moment, doch nicht.", "Ja. Im Moment lächelt sie."),
        ("是。不对，不是。", "是。她戴着帽子、围巾等等。"),
    ],
)
def test_second_thoughts_are_no_vote_in_any_language_whose_yes_is_understood(doubted, plain):
    prompt = Prompt(text="A hat?", labels=("yes", "no"))
    assert (parse(doubted, prompt).choice, parse(plain, prompt).choice) == (None, 0)
