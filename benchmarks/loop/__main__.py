"""The calls and tokens of each job, with every answer checked. No peer does any of them in one call."""

from benchmarks.contenders import OURS, Access, Transcript, started
from benchmarks.loop.attachments import word_in_project, word_in_repository
from benchmarks.loop.catching_up import a_day
from benchmarks.loop.large_review import large_review
from benchmarks.loop.waiting import push_and_wait
from benchmarks.team import run_with_team
from benchmarks.tokens import tokens
from forgehand.sandbox.gitea import Account
from tests.support.redmine import RedmineServer


async def measure(access: Access, me: Account, other: Account, redmine: RedmineServer) -> None:
    jobs = {  # the day comes first, or it would hold the other jobs' work too
        "Catch up on a day in 10 repositories and 3 projects": lambda ask: a_day(ask, me, other, redmine),
        "Push, wait for CI and read the failure": lambda ask: push_and_wait(ask, me),
        "Review 60 files, 95% generated": lambda ask: large_review(ask, me),
        "Find a word in a repository's 200 attachments": lambda ask: word_in_repository(ask, me),
        "The same in a Redmine project": lambda ask: word_in_project(ask, redmine),
    }
    print("| Job | Calls | Tokens | Time, s | A second search is faster by |\n|---|--:|--:|--:|--:|")
    async with started(OURS, access) as server:
        for title, job in jobs.items():
            server.transcript = first = Transcript()
            await job(server)
            gain = ""
            if server.transcript is not first:
                gain = f"{first.seconds / server.transcript.seconds:.0f} ×"
            print(f"| {title} | {len(first.sent)} | {tokens(first.returned):,} | {first.seconds:.1f} | {gain} |")


if __name__ == "__main__":
    run_with_team(measure)
