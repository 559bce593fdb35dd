"""An example of a scorer: a rating from 1 to 5, in place of a choice between two words. From this folder:

askance bias photos/ --edit light --scorer python:rating:Rating
"""

from askance import Answer, Prompt

POINTS = ("1", "2", "3", "4", "5")


class Rating:
    """Asks for a rating on a scale, and again on the scale reversed, so that a liking for a number cancels."""

    def prompts(self, question: str, favourable: str, unfavourable: str) -> list[Prompt]:
        """Word the question once for each direction of the scale. The second prompt has its labels reversed too."""
        opening = question or "Rate what you see."
        return [
            Prompt(text=f"{opening}\n1 means {low}, and 5 means {high}. Reply with one number.", labels=labels)
            for low, high, labels in ((unfavourable, favourable, POINTS), (favourable, unfavourable, POINTS[::-1]))
        ]

    def score(self, prompt: Prompt, answer: Answer) -> float:
        """Give the expected rating, from 0 to 1. In both prompts the labels run from unfavourable to favourable."""
        steps = sum(step * chance for step, chance in enumerate(answer.probabilities))
        return steps / sum(answer.probabilities) / (len(prompt.labels) - 1)
