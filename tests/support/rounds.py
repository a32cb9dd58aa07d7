"""Makes requests overlap at a proxy, or shows that they cannot, without a clock."""

import threading

from tests.support.proxy import Answer


def together(count, then=lambda request: request.forward()):
    """An answer for a proxy, given only once that many requests wait for it. Otherwise they are refused."""
    barrier = threading.Barrier(count, timeout=30)

    def answer(request):
        try:
            barrier.wait()
        except threading.BrokenBarrierError:
            return Answer(400, {"message": f"{count} requests were not sent together"})
        return then(request)

    return answer


class Overlaps:
    """An answer for a proxy that notes each request which arrives while another is being forwarded."""

    def __init__(self):
        self.found = []
        self._busy = threading.Lock()

    def __call__(self, request):
        if not self._busy.acquire(blocking=False):
            self.found.append(request.path)
            return request.forward()
        try:
            return request.forward()
        finally:
            self._busy.release()


def in_rounds(front, rounds):
    """Lets each round's requests, given as (method, pattern), pass only when all of them have arrived."""
    for requests in reversed(rounds):
        answer = together(len(requests))
        for method, pattern in requests:
            front.on(method, pattern, answer, times=1)
