"""What the app tells people when it will not do something. These sentences are translated."""

from askance.core.errors import InputError
from askance.core.text import fill, sanitise


def translatable(message: str) -> str:
    """Marks a sentence for the catalogues. A page translates it when it is shown."""
    return message


class UserError(InputError):
    def __init__(self, template: str, **values: object) -> None:
        self.template, self.values = template, {name: str(value) for name, value in values.items()}
        super().__init__(fill(template, **self.values))


class NotFoundError(UserError):
    """Also for what is someone else's, so that its existence is not given away."""

    def __init__(self) -> None:
        super().__init__(translatable("There is nothing here, or it is not yours to see."))


def limit_length(text: str, most: int) -> str:
    text = sanitise(text).replace("\r\n", "\n").replace("\0", "").strip()
    if len(text) > most:
        raise UserError("A text has {count} characters, and the limit is {most}.", count=len(text), most=most)
    return text
