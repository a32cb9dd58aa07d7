"""`make conformance`: the MCP project's own checks, against a server before a real forge."""

import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.environments import node_modules, with_node
from forgehand.sandbox.gitea import forge_binary, free_port, running_forge
from tests.signin.browsers import Forms
from tests.signin.clients import RETURN, HandClient
from tests.support.proxy import running_proxy
from tests.support.serving import running_replica

_IN_BOTH = ["tools-list", "resources-list", "completion-complete", "dns-rebinding-protection"]
SCENARIOS = {
    "2025-11-25": [*_IN_BOTH, "server-initialize", "ping"],
    "2026-07-28": [*_IN_BOTH, "http-header-validation", "sep-2164-resource-not-found", "server-stateless", "caching"],
}
UNMET = {
    "sep-2575-server-rejects-undeclared-capability": "needs a tool of the suite's sample servers",
    "sep-2575-missing-capability-http-400": "needs a tool of the suite's sample servers",
}


def run(program, *arguments):
    return subprocess.run([program, *arguments], env=with_node(), capture_output=True, text=True, check=False)


def passes_inspector(url):
    inspector = node_modules("@modelcontextprotocol/inspector", "2.12.0") / ".bin" / "mcp-inspector"
    result = run(inspector, "--cli", url, "--method", "tools/list", "--strict")
    tools = json.loads(result.stdout)["tools"] if result.returncode == 0 else []
    print(f"Inspector, strict: {len(tools)} tools pass", result.stderr)
    return bool(tools)


def suite():
    return node_modules("@modelcontextprotocol/conformance", "0.2.0-alpha.12") / ".bin" / "conformance"


def passes_scenario(url, revision, scenario, folder):
    run(suite(), "server", "--url", url, "--scenario", scenario, "--spec-version", revision, "--output-dir", folder)
    return passes(f"{revision} {scenario}", folder)


def passes_authorization(forge, folder):
    """The suite is the client, and prints the address at which its user signs in."""
    with running_replica(folder, {"FORGEJO_URL": forge.url}, "--auth", "oauth") as server:
        issuer, port = server.url.removesuffix("/mcp"), free_port()
        client = HandClient(issuer, redirect_uri=f"http://127.0.0.1:{port}/callback")
        options = ["--url", issuer, "--resource", server.url, "--client-id", client.id, "--port", str(port)]
        command = [suite(), "authorization", *options, "--output-dir", folder]
        with subprocess.Popen(command, env=with_node(), stdout=subprocess.PIPE, text=True) as process:
            try:
                address = next(line for line in process.stdout if line.startswith(f"{issuer}/authorize"))
                browser = Forms(RETURN).open(address.strip()).press("[name=connect]", token0=forge.admin.token)
                browser.press("[value=allow]")
                process.communicate(timeout=120)
            finally:
                process.kill()  # after a failed sign-in, it would go on waiting for the code
    return passes("authorization", folder) and process.returncode == 0  # one that is cut off reports no failure


def passes(name, folder):
    checks = [check for report in folder.rglob("checks.json") for check in json.loads(report.read_text())]
    passed = sum(check["status"] == "SUCCESS" for check in checks)
    failed = {check["id"] for check in checks if check["status"] in ("FAILURE", "WARNING")}
    notes = (f"{check} {UNMET.get(check, 'FAILED')}" for check in sorted(failed))
    print("; ".join([f"{name}: {passed} checks pass", *notes]))
    return passed > 0 and failed <= UNMET.keys()


def main():
    with tempfile.TemporaryDirectory() as scratch, running_forge(forge_binary(), Path(scratch)) as forge:
        # Redmine is named so that its tools are listed. No check calls one.
        environment = {"FORGEJO_URL": forge.url, "FORGEJO_ACCESS_TOKEN": forge.admin.token, "REDMINE_URL": forge.url}
        flags = ("--toolsets", "all", "--access", "full")
        with (
            running_replica(Path(scratch, "server"), environment, *flags) as server,
            running_proxy(server.url.removesuffix("/mcp")) as front,
        ):
            # The suite cannot send a key, so a proxy adds it.
            front.on("*", "", lambda request: replace(request, headers=request.headers | server.key).forward())
            results = [passes_inspector(f"{front.url}/mcp")] + [
                passes_scenario(f"{front.url}/mcp", revision, scenario, Path(scratch, revision, scenario))
                for revision, scenarios in SCENARIOS.items()
                for scenario in scenarios
            ]
        results.append(passes_authorization(forge, Path(scratch, "authorization")))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
