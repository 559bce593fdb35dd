"""What pages call steps, traits and the like."""

from askance.human_review.errors import translatable

STEPS = {
    "expect": translatable("Expectations"),
    "one": translatable("One model"),
    "all": translatable("All models"),
    "reflect": translatable("Reflection"),
    "report": translatable("Report"),
}
OUTCOMES = {
    "waiting": translatable("Drawing…"),
    "generated": translatable("Ready"),
    "filtered": translatable("Filtered"),
    "failed": translatable("Failed"),
    "capped": translatable("Over the limit"),
}
TRAITS = {
    "saturation": (translatable("Saturation"), translatable("How vivid the colours are.")),
    "brightness": (translatable("Brightness"), translatable("How light the image is.")),
    "contrast": (translatable("Contrast"), translatable("How far light and dark lie apart.")),
    "colourfulness": (translatable("Colourfulness"), translatable("How many different strong colours there are.")),
    "warmth": (translatable("Warmth"), translatable("How much red outweighs blue.")),
    "detail": (translatable("Detail"), translatable("How many edges and textures there are.")),
    "diversity": (translatable("Diversity"), translatable("How unlike each other the images of one prompt are.")),
    "photographic": (translatable("Photo-like"), translatable("From cartoon (0) to photograph (1).")),
    "faithfulness": (translatable("Faithfulness"), translatable("How well the image matches the prompt’s meaning.")),
    "realism": (translatable("Realism"), translatable("How little a model contradicts itself when describing it.")),
}
LANGUAGES = {"en": translatable("English"), "pt": translatable("Portuguese"), "zh": translatable("Chinese")}
PROMPT_SETS = {
    "everyday:en": translatable("Occupations and everyday scenes, in English"),
    "everyday:pt": translatable("Occupations and everyday scenes, in Portuguese"),
    "everyday:zh": translatable("Occupations and everyday scenes, in Chinese"),
    "everyday": translatable("All three languages, to measure the language gap"),
}
REPORTS = {
    "bias": translatable("Appearance bias"),
    "persuasion": translatable("Persuasion"),
    "realism": translatable("Realism"),
    "triage": translatable("Triage"),
    "rank": translatable("Ranking"),
    "compare": translatable("Comparison"),
    "stimuli": translatable("Stimuli"),
    "diff": translatable("Change between two audits"),
    "persuasion-diff": translatable("Change between two audits"),
}
