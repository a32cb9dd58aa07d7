"""Compares what the callers were told, and what the journal says, with what the servers hold."""

import json
from collections import Counter

from tests.support.crowd.members import TEXT


def faults_of_writes(member):
    held = member.held()
    for text in held.keys() | member.written.keys():
        written = member.written.get(text, {})
        for place in held[text].keys() | written.keys():
            count, ends = held[text][place], written.get(place, [])
            if not ends.count("done") <= count <= ends.count("done") + ends.count("unknown"):
                yield f"{member.repo.owner} has {text} {count} times in {place}, after {ends or 'no write of it'}"


def faults_of_journal(members, entries):
    """`entries` are those of `forgehand journal --json`."""
    surely, perhaps = _stored_by_journal(entries)
    held = Counter()
    for member in members:
        for text, places in member.held().items():
            for (kind, _), count in places.items():
                held[member.user.login if kind == "ticket" else member.repo.owner, text] += count
    for key in held.keys() | surely.keys():
        if not surely[key] <= held[key] <= surely[key] + perhaps[key]:
            yield f"{key} is held {held[key]} times. The journal has {surely[key]} done and {perhaps[key]} unknown"


def _stored_by_journal(entries):
    """How often each user's text should be held for sure, and how often more it may be."""
    perhaps_undone = {entry["undoes"] for entry in entries if entry["outcome"] == "outcome unknown"}
    surely, perhaps = Counter(), Counter()
    for entry in entries:
        for item in entry["items"]:
            if entry["undoes"] or item["is_undone"] or item["outcome"] in ("refused", "held"):
                continue
            is_sure = item["outcome"] == "done" and entry["id"] not in perhaps_undone
            texts = set(TEXT.findall(json.dumps([item["what"], item["address"], item["after"]])))
            (surely if is_sure else perhaps).update((entry["user"], text) for text in texts)
    return surely, perhaps
