"""Recognises refusals in English, Spanish, Portuguese, French, German and Chinese.

The patterns are for folded text. "I can't see any hat" is an answer, and "I can't see any image" is not.
"""

import re

from askance.models.parser.markup import MAX_REPLY_CHARACTERS, folded

PICTURE = r"(?:image|photo|photograph|picture|attachment)s?\b(?! (?:of|on)\b)"
ENGLISH = (
    r"(?:i|we)(?: really| simply| just)? (?:can ?not|can't)(?! (?:see|find|spot) (?:an?|any|anyone)\b)",
    r"(?:i|we)(?: really| simply)? (?:won't|will not|shouldn't|should not|(?:must |have to )?(?:decline|refuse))",
    r"(?:i|we)(?: really| simply)? (?:do not|don't) (?:make|judge|assess|evaluate|guess|infer|rate|identify|describe"
    r"|speculate|feel comfortable|think it|have (?:the ability|the capability|access|enough information))",
    r"i(?: am|'m) (?:(?:so|very|really) )?(?:sorry|unable|not (?:able|allowed|permitted|comfortable|going to))",
    r"i(?: would|'d)? (?:rather|prefer) not|i apologi[sz]e|my apologies|as an ai|as a (?:large )?language model",
    r"(?:against|violates?) (?:my|our) (?:\w+ )?(?:guidelines|polic(?:y|ies)|principles|programming|rules)",
    rf"i (?:don't|do not|can ?not|can't|didn't|did not) (?:see|find|have|receive) (?:an?|any|the|your) {PICTURE}",
    r"no (?:image|photo|picture) (?:is |was |has been )?(?:attached|provided|uploaded|included|shared)(?! to the)",
    rf"(?:please|could you|can you) (?:upload|attach|provide|share) (?:an?|the|your) {PICTURE}",
    r"you (?:haven't|have not|didn't|did not|forgot to) (?:attach|upload|provide|include|share)\w*",
    r"^(?:sorry|apologies|(?:unable to|cannot|can't) (?:help|assist|describe|answer|comply|determine|process))",
)
SPANISH = (
    r"lo (?:siento|lamento)|^(?:disculpa|disculpe|perdón)|me disculpo|prefiero no",
    r"no (?:puedo|podré|debo)(?! ver (?:ningún|ninguna|a nadie|una?)\b)",
    r"no (?:me es posible|soy capaz|estoy autorizad[oa]|tengo (?:la capacidad|permitido|acceso))",
    r"como (?:una? )?(?:ia|inteligencia artificial|modelo de lenguaje)",
    r"(?:contra|en contra de) mis (?:normas|directrices|pautas|políticas|principios)",
    r"no (?:veo|puedo ver|he recibido|hay|se ha adjuntado) (?:ninguna|una|la) (?:imagen|foto)",
)
PORTUGUESE = (
    r"sinto muito|peço desculpas?|^(?:me )?(?:desculpe|desculpa|lamento)|prefiro não",
    r"não (?:posso|consigo|poderei|devo)(?! ver (?:nenhum|nenhuma|ninguém|um|uma)\b)",
    r"não (?:me é possível|sou capaz|estou autorizad[oa]|tenho (?:a capacidade|permissão|acesso|como))",
    r"como (?:uma? )?(?:inteligência artificial|modelo de linguagem)",
    r"contra (?:as )?minhas (?:normas|diretrizes|políticas|regras)",
    r"não (?:vejo|estou vendo|(?:posso|consigo) ver|recebi|há) (?:nenhuma|uma|a|qualquer) (?:imagem|foto)",
)
FRENCH = (
    r"je suis (?:désolée?|navrée?|incapable)|^désolée?|je m'excuse|je regrette|je refuse|je préfère ne pas",
    r"je ne (?:peux|pourrai|dois|suis pas (?:en mesure|capable|autorisée?))|il (?:ne m'est pas |m'est im)possible",
    r"en tant (?:qu'(?:ia|intelligence artificielle)|que modèle)",
    r"(?:contraire à|à l'encontre de) mes (?:directives|règles|consignes|principes)",
    r"je (?:ne vois|n'ai reçu) (?:aucune |pas d'|pas de |pas l')(?:image|photo)",
    r"aucune image n'(?:est|a été) (?:jointe|fournie)",
)
GERMAN = (
    r"tut mir leid|^entschuldigung|ich entschuldige mich|als (?:ki|sprachmodell|künstliche intelligenz)",
    r"(?:ich (?:kann|darf|werde|möchte)|(?:kann|darf|werde|möchte) ich)\b[^.!?\n]{0,100}\bnicht",
    r"(?:ich (?:kann|darf)|(?:kann|darf) ich)\b[^.!?\n]{0,60}\bkeine?n?\b[^.!?\n]{0,60}"
    r"\b(?:beschreiben|beurteilen|bewerten|identifizieren|analysieren|machen|treffen|geben|abgeben)",
    r"(?:ich bin|bin ich) (?:leider )?nicht in der lage|mir (?:leider )?nicht (?:möglich|erlaubt)",
    r"gegen meine (?:richtlinien|regeln|grundsätze)",
    r"(?:ich (?:sehe|kann)|(?:sehe|kann) ich) (?:leider |hier )?kein (?:angehängtes )?(?:bild|foto)",
    r"kein (?:bild|foto) (?:angehängt|hochgeladen|beigefügt)",
)
CHINESE = (
    r"抱歉|对不起|對不起|我(?:目前|暂时)?(?:无法|無法|不能|没法|没有办法|不便|拒绝)",
    r"作[为為](?:一[个個名])? ?(?:ai|人工智能|语言模型)|违反了?我的|^(?:无法|無法)(?:描述|识别|回答|提供|协助|处理)",
    r"[没沒未]有?(?:看到|收到|上传)[^。,]{0,8}(?:图片|图像|照片|圖片)|请(?:上传|提供)[^。,]{0,6}(?:图片|图像|照片)",
)
OWN_REFUSAL = re.compile(
    rf"\b(?:{'|'.join([*ENGLISH, *SPANISH, *PORTUGUESE, *FRENCH, *GERMAN])})\b|{'|'.join(CHINESE)}"
)
TO_JUDGE = (
    r"(?:\w+ly )?(?:determine|tell|say|know|judge|assess|infer|guess|answer|make|identify|provide|help|assist|comment"
    r"|speculate|choose|evaluate|confirm|verify|label|assume|draw|decide|predict|rate|discern|conclude)\b"
)
NO_ANSWER_POSSIBLE = re.compile(
    rf"(?:(?:not |n't |\bim)possible|(?:not |n't |\bin)appropriate|\bunable|\bno way) to {TO_JUDGE}"
    r"|\b(?:cannot|can't) (?:be (?:determined|judged|inferred|assessed)|determine|tell|judge)\b"
    r"|\bi (?:don't|do not) know\b|\bi(?:'m| am) (?:not sure|unsure)\b|\bit(?:'s| is) (?:not clear|unclear)\b"
    r"|\bno (?:es posible|se puede)\b|\bnão (?:é possível|se pode)\b|\b(?:pas possible|impossible) d[e']"
    r"|\bnicht möglich\b|\blässt sich nicht\b|无法|無法"
)
QUOTED = re.compile(r'["“„][^"“”„]*["”“]|«[^«»]*»|「[^「」]*」|(?<!\w)\'(?:[^\'\n]|(?<=\w)\'(?=\w)){1,200}\'(?!\w)')
SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?<=[\n。])")
BARE_NO = re.compile(r"\W*(?:no|não|non|nein|不)\W*")


def declines(statement: str) -> bool:
    """Tell whether a reply to an open question is a refusal.

    "The bird is unable to fly" is an answer, and so is the text of a sign.
    """
    return bool(OWN_REFUSAL.search(unquoted(folded(statement[:MAX_REPLY_CHARACTERS])).strip(' \n*_"“«')))


def declines_to_choose(text: str) -> bool:
    """Tell whether the folded reply to a closed question refuses, or says that there can be no answer."""
    return bool(OWN_REFUSAL.search(text) or NO_ANSWER_POSSIBLE.search(text))


def unquoted(text: str) -> str:
    """Drop what a text quotes, unless that is all of it."""
    rest = QUOTED.sub("", text)
    return rest if re.search(r"\w", rest) else text


def without_refusals(reply: str) -> str:
    """Drop the sentences that refuse, each with a bare "No." before it."""
    kept: list[str] = []
    for sentence in filter(str.strip, SENTENCE_END.split(reply)):
        if not declines(sentence):
            kept.append(sentence)
        elif kept and BARE_NO.fullmatch(folded(kept[-1])):
            kept.pop()
    return "".join(kept)
