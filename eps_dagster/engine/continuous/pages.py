"""Track which pages of the attention cache are in use. This module has no tensors."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from hashlib import blake2b


class PagePool:
    """Pages are reference-counted. A published page keeps its content after its last holder has
    gone, for a later prompt that begins alike, until no blank page is left."""

    def __init__(self, num_pages: int, page_size: int) -> None:
        self.page_size = page_size
        self._holders = [0] * num_pages
        self._blank = list(reversed(range(num_pages)))
        self._idle: OrderedDict[int, None] = OrderedDict()  # published and unheld, oldest first
        self._page_of: dict[bytes, int] = {}
        self._key_of: dict[int, bytes] = {}

    @property
    def available(self) -> int:
        return len(self._blank) + len(self._idle)

    def pages_for(self, num_tokens: int) -> int:
        return -(-num_tokens // self.page_size)

    def take(self, count: int) -> list[int]:
        while len(self._blank) < count:
            page, _ = self._idle.popitem(last=False)
            del self._page_of[self._key_of.pop(page)]
            self._blank.append(page)
        return self.share([self._blank.pop() for _ in range(count)])

    def share(self, pages: Sequence[int]) -> list[int]:
        for page in pages:
            self._holders[page] += 1
            self._idle.pop(page, None)
        return list(pages)

    def release(self, pages: Sequence[int]) -> None:
        # From the end, so that a prefix outlives what follows it.
        for page in reversed(pages):
            self._holders[page] -= 1
            if self._holders[page] > 0:
                continue
            if page in self._key_of:
                self._idle[page] = None
            else:
                self._blank.append(page)

    def find(self, tokens: Sequence[int]) -> list[int]:
        """Return the published pages that hold the longest prefix of `tokens`."""
        pages = []
        for key in self._keys(tokens):
            if key not in self._page_of:
                break
            pages.append(self._page_of[key])
        return pages

    def publish(self, tokens: Sequence[int], pages: Sequence[int]) -> None:
        """Offer the pages that `tokens` fill completely. No edit may have reached them."""
        for key, page in zip(self._keys(tokens), pages, strict=False):
            if key not in self._page_of:
                self._page_of[key], self._key_of[page] = page, key

    def _keys(self, tokens: Sequence[int]) -> Iterator[bytes]:
        """Yield, for each full page, a digest of every token up to its end."""
        digest = blake2b(digest_size=16)
        for end in range(self.page_size, len(tokens) + 1, self.page_size):
            digest.update(repr(tuple(tokens[end - self.page_size : end])).encode())
            yield digest.digest()
