"""Which projects may use a shared version."""

from collections.abc import Mapping

Parents = Mapping[int, int | None]


def shares(sharing: str, owner_id: int, project_id: int, parents: Parents) -> bool:
    """Whether a version of the project `owner_id` reaches the other project."""
    own = _line(owner_id, parents)
    other = _line(project_id, parents)
    match sharing:
        case "none":
            return project_id == owner_id
        case "descendants":
            return owner_id in other
        case "hierarchy":
            return owner_id in other or project_id in own
        case "tree":
            return own[-1] == other[-1]
    return True


def _line(project_id: int, parents: Parents) -> list[int]:
    """The project, and then its ancestors."""
    line = [project_id]
    while (parent := parents.get(line[-1])) and parent not in line:
        line.append(parent)
    return line
