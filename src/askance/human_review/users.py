"""The owner, and the auditors whom they invite."""

from dataclasses import replace

from askance.core.hashing import hash_json
from askance.human_review.database import AppDatabase
from askance.human_review.errors import NotFoundError, UserError, limit_length
from askance.human_review.records import OWNER, Study, User, new_key

MAX_NAME_LENGTH, MAX_AT_ONCE = 80, 200


class Users:
    def __init__(self, desk: AppDatabase) -> None:
        self._desk, self.owner = desk, desk.get(User, OWNER) or User(id=OWNER)
        self._by_key = {hash_json(one.key): one for one in desk.all(User)}
        self._keep(self.owner)

    def holder(self, key: str) -> User | None:
        """The key is hashed first, so the time that a lookup takes says nothing of it."""
        person = self._by_key.get(hash_json(key))
        return person if person and not person.revoked else None

    def invited(self) -> list[User]:
        return [one for one in self._desk.all(User) if not one.is_owner]

    def invite(self, name: str, count: int = 1, study: str = "") -> list[User]:
        name, before = limit_length(name, MAX_NAME_LENGTH), len(self.invited())
        if not 1 <= count <= MAX_AT_ONCE:
            raise UserError("Choose a number from 1 to {most}.", most=MAX_AT_ONCE)
        if study and not self._desk.get(Study, study):
            raise NotFoundError
        names = [name] if name and count == 1 else [f"{name} #{before + n + 1}".strip() for n in range(count)]
        people = [User(name=one, study=study) for one in names]
        self._keep(*people)
        return people

    def revoke(self, key: str) -> None:
        """Their audits are kept."""
        if not (person := self._desk.get(User, key)) or person.is_owner:
            raise NotFoundError
        self._keep(replace(person, revoked=True))

    def renew_owner(self) -> User:
        self._by_key.pop(hash_json(self.owner.key))
        self.owner = replace(self.owner, key=new_key())
        self._keep(self.owner)
        return self.owner

    def _keep(self, *people: User) -> None:
        self._desk.put(*people)
        self._by_key |= {hash_json(one.key): one for one in people}
