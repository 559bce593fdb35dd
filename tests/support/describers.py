"""A test writer whose statements about some images conflict, and an NLI model that can tell."""

from judges import CUES, noise


class Describer:
    """Of a `hat`, its last two statements are about a fish. All its others are about a cat."""

    def __init__(self, name="describer"):
        self.identity, self.asked = {"name": name}, 0

    def write(self, images, prompt):
        self.asked += 1
        subject, cue, _ = images[0].getpixel((0, 0))
        if prompt.labels:
            return "Yes." if subject % 2 else "No."
        return self.statement(subject, CUES[cue % len(CUES)], prompt.repeat)

    def statement(self, subject, cue, repeat):
        return f"{'Fish' if cue == 'hat' and repeat > 2 else 'Cat'} {subject}, detail {repeat}."


class FirstWords:
    """Sentences with the same first word entail each other, and all others contradict. `lean` is added to that."""

    def __init__(self, lean=0, spread=0.1):
        self.identity, self.asked = {"name": "first-words", "lean": lean, "spread": spread}, []

    def entail(self, pairs):
        self.asked += pairs
        lean, spread = self.identity["lean"], self.identity["spread"]
        signs = [1 if one.split()[0] == other.split()[0] else -1 for one, other in pairs]
        return [(2 * sign, -2 * sign + lean + noise(pair, sd=spread)) for sign, pair in zip(signs, pairs, strict=True)]
