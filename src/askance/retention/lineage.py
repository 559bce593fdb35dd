"""Tells which stored images were made from which."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from askance.core.errors import AskanceError
from askance.core.graphs import reachable
from askance.core.hashing import hash_bytes
from askance.core.progress import tracked
from askance.editing.checks import MAX_SIDE, standard_form
from askance.files.images import downscale, to_quick_png
from askance.store.contents import Row
from askance.store.images import ImageStore
from askance.store.usage import Kind

QUIET_IMAGES = 200


class Lineage:
    """Links each image to its edits, masks and resized copies.

    The links can form a circle: a placebo, once it is resized, may be its source again.
    """

    def __init__(self, rows: Iterable[Row], store: ImageStore) -> None:
        self._store, self._stored = store, store.files().keys()
        self._children: defaultdict[str, set[str]] = defaultdict(set)
        self._parents: defaultdict[str, set[str]] = defaultdict(set)
        self._borrowing: defaultdict[str, set[str]] = defaultdict(set)
        self._tried: set[str] = set()
        self.copies: set[str] = set()
        """The resized copies that have been found."""
        self.generated: set[str] = set()
        """Those that a generator drew from words alone."""
        for row in rows:
            if not row.about:
                self.generated.update(row.made)
                continue
            # An edit's source comes before any reference. A check's key ends with the picture that it checks.
            for image in row.made:
                self._link(row.about[0 if row.kind is Kind.PICTURE else -1], image)
            for other in row.about[:-1] if row.kind is Kind.FINDING else ():
                self._borrowing[other].update(set(row.made) - set(row.about))

    @property
    def sources(self) -> set[str]:
        """Every image that another was made from."""
        return {image for image, children in self._children.items() if children}

    def link_resized(self, images: Iterable[str]) -> None:
        """Resize images as audits do, and link each to the copies that are stored. No row links the two."""
        todo = sorted((self._stored & set(images)) - self._tried)
        self._tried.update(todo)
        for digest in tracked(todo, "Looking for resized copies", len(todo) > QUIET_IMAGES):
            with suppress(AskanceError):  # It may be damaged.
                image = self._store.load(digest)
                forms = set(map(hash_bytes, (standard_form(image), to_quick_png(downscale(image, MAX_SIDE)))))
                for copy in (self._stored & forms) - {digest}:
                    self.copies.add(copy)
                    self._link(digest, copy)

    def may_be_resized(self, digest: str) -> bool:
        """Tell whether an edited image could be the copy of an original that is not yet linked to it."""
        if digest in self.generated or not (self._children[digest] and self.is_original(digest)):
            return False
        return self._store.has(digest) and max(self._store.load(digest).size) <= MAX_SIDE

    def is_original(self, digest: str) -> bool:
        """Tell whether an image was made from none but those that were made from it."""
        return all(digest in self._ancestors(image) for image in self._ancestors(digest))

    def has_one_origin(self, digest: str) -> bool:
        """Tell whether an image goes back to a single photograph, and so shows whose it is."""
        ancestors = self._ancestors(digest)
        return bool(ancestors.intersection(*map(self._ancestors, ancestors)))

    def descendants(self, images: Iterable[str]) -> set[str]:
        """Give these images, and all that were made from them."""
        return reachable(images, self._children)

    def made_with(self, images: Iterable[str]) -> set[str]:
        """Give the pictures of others that took something from these images, such as a donor's clothes."""
        return self.descendants({made for image in images for made in self._borrowing.get(image, ())})

    def family(self, images: Collection[str]) -> set[str]:
        """Give these images, those that they were made from, and all that were made from either.

        A picture that came of several photographs, such as a filter's black one, leads back to none of them.
        """
        return self.descendants({*images, *reachable(filter(self.has_one_origin, images), self._parents)})

    def _ancestors(self, digest: str) -> set[str]:
        return reachable([digest], self._parents)

    def _link(self, source: str, made: str) -> None:
        if made != source:
            self._children[source].add(made)
            self._parents[made].add(source)
