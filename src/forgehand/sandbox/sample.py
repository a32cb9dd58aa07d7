"""The demo's data: a small repository with a bug, and an issue about it."""

import base64

from forgehand.sandbox.gitea import Account, Sandbox

OWNER, REPO = "demo", "shop"

_FILES = {
    "README.md": "# Shop\n\nWorks out what a basket costs.\n",
    "shop/prices.py": '''\
"""What a basket costs."""

FREE_SHIPPING_FROM = 50
SHIPPING = 4.90


def total(prices):
    goods = sum(prices)
    return goods if goods > FREE_SHIPPING_FROM else goods + SHIPPING
''',
}


def seed(sandbox: Sandbox) -> Account:
    """Fills the sandbox, and returns the plain user who owns the data."""
    user = sandbox.add_user(OWNER)
    repo = f"/repos/{OWNER}/{REPO}"
    user.api("POST", "/user/repos", {"name": REPO, "description": "A sample shop", "default_branch": "main"})
    files = [
        {"operation": "create", "path": path, "content": base64.b64encode(text.encode()).decode()}
        for path, text in _FILES.items()
    ]
    user.api("POST", f"{repo}/contents", {"files": files, "message": "Price a basket"})
    bug = user.api("POST", f"{repo}/labels", {"name": "bug", "color": "d73a4a"})
    issue = {"title": "A basket of exactly 50 pays shipping", "body": "Shipping is free **from** 50, not above it."}
    user.api("POST", f"{repo}/issues", {**issue, "labels": [bug["id"]]})
    user.api("POST", f"{repo}/issues/1/comments", {"body": "The comparison in `shop/prices.py` looks wrong."})
    return user
