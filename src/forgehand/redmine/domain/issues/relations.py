"""The kinds of relation between issues, by name."""


def relation_name(relation_type: str) -> str:
    return f"{relation_type}_by" if relation_type in ("blocked", "duplicated") else relation_type
