import asyncio


def create(agent, repo, number, **arguments):
    return agent.json("create_file", **repo.address, filepath=f"{number}.txt", content=str(number), **arguments)


async def test_sixteen_parallel_creates_all_land(agent, repo):
    await asyncio.gather(*(create(agent, repo, number) for number in range(16)))
    assert set(repo.tree()) == {"README.md", *(f"{number}.txt" for number in range(16))}


async def test_of_eight_parallel_updates_with_one_sha_exactly_one_lands(agent, repo):
    arguments = {**repo.address, "filepath": "README.md", "sha": repo.tree()["README.md"]["sha"]}
    results = await asyncio.gather(
        *(agent.client.call_tool("update_file", {**arguments, "content": str(number)}) for number in range(8))
    )
    (winner,) = (number for number, result in enumerate(results) if not result.is_error)
    assert repo.read("README.md") == str(winner).encode()
    assert sum(result.content[0].text.startswith("conflict:") for result in results) == 7


async def test_parallel_writes_that_name_one_new_branch_share_it(agent, repo):
    await asyncio.gather(*(create(agent, repo, number, new_branch="work") for number in range(3)))
    assert set(repo.tree("work")) == {"README.md", "0.txt", "1.txt", "2.txt"}


async def test_servers_that_share_no_queue_all_land_their_writes(connect, gitea, developer, repo):
    agents = [await connect(forge=(gitea.url, developer.token)) for _ in range(3)]
    await asyncio.gather(*(create(agent, repo, number) for number, agent in enumerate(agents)))
    assert set(repo.tree()) == {"README.md", "0.txt", "1.txt", "2.txt"}
    assert len(repo.api("GET", "/commits")) == 4
