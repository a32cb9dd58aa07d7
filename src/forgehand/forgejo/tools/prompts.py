"""Prompts. They hold instructions alone: people's text reaches the model through tools, as data."""

from forgehand.core.operations import Effect, Id, operation
from forgehand.forgejo.client import Repo


@operation(Effect.READ, prompt=True, includes=("get_pull_request_by_index", "get_pull_request_diff"))
async def review_pull_request(repo: Repo, index: Id) -> str:
    """Review a pull request, and draft the review for your approval."""
    reading = repo.continuation("get_pull_request_by_index", index=index)
    return f"""Call {reading} and get_pull_request_diff, and follow any \
truncation marker. Open a folded file if it is new or its line is surprising. \
Where the diff is not enough to judge a change, read the file at the head's sha with \
get_file_contents. If CI failed, get_ci_failures shows why.

Judge whether the change does what it says, what it could break, and whether tests cover it. Do not repeat what \
earlier reviews said. List the findings, gravest first, each with its file, its line and a way to mend it; name what \
you did not read; and give a verdict. Show me this draft. Once I agree, post it with one create_pull_review, with the \
findings as inline comments. Do not merge."""


@operation(Effect.READ, prompt=True, includes=("get_issue_by_index", "create_pull_request"))
async def issue_to_pull_request(repo: Repo, index: Id) -> str:
    """Make the change that an issue asks for, and open a pull request."""
    return f"""Call {repo.continuation("get_issue_by_index", index=index)}, follow any truncation marker, and read the \
attachments that matter with read_attachment. If the goal is unclear, or list_repo_pull_requests shows that someone is \
on it, stop and ask me.

Find the code with search_code, and read only the lines that you need with get_file_contents. Make the smallest \
change that settles the issue, with tests where the repository has them, as one commit: edit_file for one file or \
modify_files for several, with a new_branch whose name starts with "{index}-". Open it with create_pull_request; in \
the body say what changed, why, what was not tested, and "Closes #{index}". Then call wait_for_checks, mend \
what fails, and give me its address and the state of its checks. Do not merge."""
