"""How often each kind of call is made."""

READS = {"search": 8, "commit": 10, "attachment": 6, "ticket": 5, "file": 25, "issues": 20, "repos": 10}
WRITES = {"comment": 12, "note": 3, "create_file": 1}
SIMPLE = READS | WRITES

# A commit costs the forge about a second, so these are rare.
FURTHER_READS = {"document": 2, "ticket's document": 0.5, "reply": 0.5, "silence": 0.5}
FURTHER_WRITES = {"create_file": 0.3, "patch": 0.4, "comments": 0.7, "notes": 0.3}
FULL = SIMPLE | FURTHER_READS | FURTHER_WRITES | {"undo": 1}
UNDONE = {"comment": 10, "note": 3, "comments": 3, "notes": 1, "create_file": 1, "patch": 1}

TRESPASSING = 0.2  # the share of reads that ask for a neighbour's data
TWINS = 0.25  # the share of comments and notes that are sent twice at once, and must both be stored


def is_read(kind):
    return kind in READS or kind in FURTHER_READS


def drawn(mix, chance):
    return chance.choices(list(mix), list(mix.values()))[0]
