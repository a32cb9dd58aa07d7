"""Seeds a forge's wiki, and tells what it holds."""

import base64

from tests.support.clones import Clone


def seed(repo, title, data):
    return repo.api("POST", "/wiki/new", {"title": title, "content_base64": base64.b64encode(data).decode()})


def save(repo, address, data, title=None):
    body = {"title": title or address, "content_base64": base64.b64encode(data).decode()}
    return repo.api("PATCH", f"/wiki/page/{address}", body)


def held(repo):
    pages = [repo.api("GET", f"/wiki/page/{page['sub_url']}") for page in repo.api("GET", "/wiki/pages")]
    return {page["title"]: base64.b64decode(page["content_base64"]) for page in pages}


def clone_wiki(repo, folder):
    folder.mkdir()
    clone = Clone(repo, folder)
    clone.git("clone", clone.url.removesuffix(".git") + ".wiki.git", ".")
    return clone


def wiki_files(repo, folder):
    clone_wiki(repo, folder)
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}
