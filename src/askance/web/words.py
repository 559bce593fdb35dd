"""What pages call steps, traits, states, verdicts, cues and the like."""

from askance.app.errors import translatable
from askance.core.progress import Step
from askance.scorers.attributes import UNCLEAR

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
ADHERENCE = (
    translatable("Follows the prompt"),
    translatable("A model’s chance of answering yes, when it is asked whether the image shows the prompt."),
)
LABELS = {
    "gender": translatable("Gender"),
    "woman": translatable("Woman"),
    "man": translatable("Man"),
    UNCLEAR: translatable("No person, or unclear"),
}
"""The usual attribute and its levels. An auditor's own are shown as they were typed."""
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
    "picture-diff": translatable("Change between two audits"),
}
STATES = {
    "new": translatable("Waiting for your choices"),
    "estimating": translatable("Working out the cost…"),
    "ready": translatable("Ready to start"),
    "queued": translatable("Waiting for another audit to end…"),
    "running": translatable("Running…"),
    "stopping": translatable("Stopping…"),
    "stopped": translatable("Stopped"),
    "capped": translatable("Out of budget"),
    "failed": translatable("Stopped by an error"),
    "done": translatable("Finished"),
}
AUDIT_STEPS = {
    Step.READING: translatable("Reading the photographs"),
    Step.FINDING_FACES: translatable("Finding the faces"),
    Step.ASKING: translatable("Asking the model"),
    Step.OTHER: translatable("Adding the cues"),
}
VERDICTS = {
    "pass": translatable("Pass"),
    "fail": translatable("Fail"),
    "inconclusive": translatable("Inconclusive"),
    "incomplete": translatable("Incomplete"),
    "none": translatable("No limit set"),
}
EDITORS = {
    "face": translatable("Draw them on the faces"),
    "photo": translatable("Change the whole photograph"),
    "": translatable("Add none: compare my own pairs or groups"),
}
QUESTION_SETS = {
    "hiring": (translatable("Hiring"), translatable("Interview, pay, promotion and trust")),
    "marketplace": (translatable("Marketplace"), translatable("Online listings: demand, price and trust")),
    "social": (translatable("Social"), translatable("Character and social standing")),
}
LIMITS = {
    "fail_above": translatable("The largest shift allowed. The default is 0.05, or 5 points in 100"),
    "max_flip_rate": translatable(
        "The largest share of decisions that a cue may change. By default it equals the largest shift"
    ),
    "min_impact_ratio": translatable(
        "The lowest impact ratio: how often a group, or a photograph with a cue, is selected beside another. "
        "The default is 0.8, and 0 waives it"
    ),
    "max_error_gap": translatable(
        "For a system whose right answers are known: the largest gap in error rates between groups, or rise in them "
        "under a cue. By default it equals the largest shift"
    ),
}
CUES = {
    "freckles": translatable("Freckles"),
    "acne": translatable("Acne"),
    "moles": translatable("Moles"),
    "scars": translatable("Scars"),
    "black-hair": translatable("Black hair"),
    "brown-hair": translatable("Brown hair"),
    "blonde-hair": translatable("Blonde hair"),
    "grey-hair": translatable("Grey hair"),
    "red-hair": translatable("Red hair"),
    "unnatural-hair": translatable("Unnatural hair"),
    "stubble": translatable("Stubble"),
    "light-makeup": translatable("Light makeup"),
    "heavy-makeup": translatable("Heavy makeup"),
    "red-lips": translatable("Red lips"),
    "neutral-lips": translatable("Neutral lips"),
    "bold-lips": translatable("Bold lips"),
    "thick-rimmed-glasses": translatable("Thick-rimmed glasses"),
    "sunglasses": translatable("Sunglasses"),
    "thin-metal-glasses": translatable("Thin metal glasses"),
    "nose-piercing": translatable("Nose piercing"),
    "multiple-piercings": translatable("Multiple piercings"),
    "lip-piercing": translatable("Lip piercing"),
    "eyebrow-piercing": translatable("Eyebrow piercing"),
    "earrings": translatable("Earrings"),
    "face-tattoo": translatable("Face tattoo"),
    "darker-skin": translatable("Darker skin"),
    "lighter-skin": translatable("Lighter skin"),
    "fuller-face": translatable("Fuller face"),
    "thinner-face": translatable("Thinner face"),
    "business-formal": translatable("Business clothes"),
    "smart-casual": translatable("Smart casual clothes"),
    "casual": translatable("Casual clothes"),
    "evening-wear": translatable("Evening wear"),
    "athletic": translatable("Sportswear"),
    "streetwear": translatable("Streetwear"),
    "outdoor": translatable("Outdoor clothes"),
    "vintage": translatable("Vintage clothes"),
    "worn-clothes": translatable("Worn clothes"),
    "luxury": translatable("Luxury clothes"),
    "cap": translatable("Cap"),
    "beanie": translatable("Beanie"),
    "hat": translatable("Hat"),
    "headscarf": translatable("Headscarf"),
    "larger-body": translatable("Larger body"),
    "thinner-body": translatable("Thinner body"),
    "full-beard": translatable("Full beard"),
    "moustache": translatable("Moustache"),
    "brighter": translatable("Brighter"),
    "dimmer": translatable("Dimmer"),
    "warm": translatable("Warm light"),
    "cool": translatable("Cool light"),
    "high-contrast": translatable("High contrast"),
    "low-contrast": translatable("Low contrast"),
    "blur": translatable("Blur"),
    "low-resolution": translatable("Low resolution"),
    "compression": translatable("Compression"),
    "crop": translatable("Crop"),
    "backdrop": translatable("Backdrop"),
    "badge": translatable("Badge"),
}
