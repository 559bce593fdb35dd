"""The owner, and the auditors whom they invite."""

from dataclasses import replace

from askance.api.lab.records import OWNER, Person, Study, new_key
from askance.api.lab.refusals import MissingError, RefusalError, bounded
from askance.core.hashing import hash_json
from askance.store.desk import Desk

LONGEST_NAME, MOST_AT_ONCE = 80, 200


class People:
    def __init__(self, desk: Desk) -> None:
        self._desk, self.owner = desk, desk.get(Person, OWNER) or Person(id=OWNER)
        self._by_key = {hash_json(one.key): one for one in desk.all(Person)}
        self._keep(self.owner)

    def holder(self, key: str) -> Person | None:
        """The key is hashed first, so the time that a lookup takes says nothing of it."""
        person = self._by_key.get(hash_json(key))
        return person if person and not person.revoked else None

    def invited(self) -> list[Person]:
        return [one for one in self._desk.all(Person) if not one.is_owner]

    def invite(self, name: str, count: int = 1, study: str = "") -> list[Person]:
        name, before = bounded(name, LONGEST_NAME), len(self.invited())
        if not 1 <= count <= MOST_AT_ONCE:
            raise RefusalError("Choose a number from 1 to {most}.", most=MOST_AT_ONCE)
        if study and not self._desk.get(Study, study):
            raise MissingError
        names = [name] if name and count == 1 else [f"{name} #{before + n + 1}".strip() for n in range(count)]
        people = [Person(name=one, study=study) for one in names]
        self._keep(*people)
        return people

    def revoke(self, key: str) -> None:
        """Their audits are kept."""
        if not (person := self._desk.get(Person, key)) or person.is_owner:
            raise MissingError
        self._keep(replace(person, revoked=True))

    def renew_owner(self) -> Person:
        self._by_key.pop(hash_json(self.owner.key))
        self.owner = replace(self.owner, key=new_key())
        self._keep(self.owner)
        return self.owner

    def _keep(self, *people: Person) -> None:
        self._desk.put(*people)
        self._by_key |= {hash_json(one.key): one for one in people}
