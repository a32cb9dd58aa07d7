"""The kinds of relation between issues, by name."""


def relation_name(relation_type: str) -> str:
    if relation_type in ("blocked", "duplicated"):
        return f"{relation_type}_by"
    return relation_type
