"""A bad network."""

import random
from collections import Counter
from dataclasses import replace

from tests.support.proxy import Answer


class Faults:
    """A proxy's rule that spoils a share of the requests, at random."""

    KINDS = ("an error before", "an error after", "a dropped reply", "a cut body")

    def __init__(self, share):
        self.share, self.chance, self.counts = share, random.Random(0), Counter()

    def __call__(self, request):
        request.proxy.requests.clear()  # a long run would fill the memory
        if self.chance.random() >= self.share:
            return request.forward()
        kind = self.chance.choice(self.KINDS)
        self.counts[kind] += 1
        real = None if kind == "an error before" else request.forward()
        if kind == "a cut body":
            return replace(real, cut_after=len(real.body) // 2)
        return None if kind == "a dropped reply" else Answer(self.chance.choice([500, 502, 503, 504]))
