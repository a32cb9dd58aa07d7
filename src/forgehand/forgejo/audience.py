"""Who can read a repository, and who can write there."""

from forgehand.core.privacy.reading import Audience
from forgehand.forgejo.records import RawRepository


def audience_of(repository: RawRepository, *, is_open: bool) -> Audience:
    return Audience.PUBLIC if is_open and not repository.private else Audience.PRIVATE
