"""Four real client applications, each run headless in an empty home folder, with updates and telemetry off."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from benchmarks.environments import node_modules, with_node
from tests.clients import models
from tests.privacy.terminal import at_terminal


@dataclass(frozen=True)
class Application:
    home: Path
    model_url: str

    name: ClassVar[str]
    package: ClassVar[tuple[str, str, str]]  # its name, version and program

    @classmethod
    def program(cls):
        return node_modules(*cls.package[:2]) / ".bin" / cls.package[2]

    def forgehand(self, *words, typed=None):
        return self._run([sys.executable, "-m", "forgehand", *words], typed)

    def start(self, *words):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([self.program(), *words], env=self._environment(), cwd=self.home, text=True, **streams)

    def at_terminal(self, *command):
        return at_terminal(command, env=self._environment() | {"TERM": "xterm-256color"}, cwd=self.home)

    def ask(self):
        return self._run([self.program(), *self.arguments()], "")

    def write(self, path, text):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)

    def _environment(self):
        return {"PATH": with_node()["PATH"], "HOME": str(self.home), **self.variables()}

    def _run(self, command, typed):
        options = {"env": self._environment(), "cwd": self.home, "input": typed, "timeout": 120}
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr


class ClaudeCode(Application):
    name, package, model = "claude-code", ("@anthropic-ai/claude-code", "2.1.358", "claude"), models.Anthropic

    def prepare(self):
        self.write(".claude/settings.json", json.dumps({"enableAllProjectMcpServers": True}))

    def with_a_person(self):
        known = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["none"]}}
        self.write(".claude.json", json.dumps(known | {"projects": {str(self.home): {"hasTrustDialogAccepted": True}}}))
        return self.at_terminal(self.program(), *self.arguments()[1:])

    def variables(self):
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        return dict.fromkeys(quiet, "1") | {"ANTHROPIC_BASE_URL": self.model_url, "ANTHROPIC_API_KEY": "none"}

    def arguments(self):
        return ["-p", "Go", "--allowedTools", "mcp__forgehand,ReadMcpResourceTool"]

    def call(self, tool, arguments):
        return f"mcp__forgehand__{tool}", arguments

    def read(self, uri):
        return "ReadMcpResourceTool", {"server": "forgehand", "uri": uri}


class Codex(Application):
    name, package, model = "codex", ("@openai/codex", "0.177.3", "codex"), models.Responses
    model_line = 'model = "gpt-5.5"'

    def prepare(self):
        provider = f'name = "scripted"\nbase_url = "{self.model_url}/v1"\nwire_api = "responses"'
        quiet = "check_for_update_on_startup = false\nanalytics.enabled = false"
        settings = f'{self.model_line}\nmodel_provider = "scripted"\n{quiet}\n[model_providers.scripted]\n{provider}\n'
        self.write(".codex/config.toml", settings)

    def variables(self):
        return {}

    def arguments(self):
        approval = 'mcp_servers.forgehand.default_tools_approval_mode="approve"'
        return ["exec", "--skip-git-repo-check", "-c", approval, "Go"]

    def call(self, tool, arguments):
        return f"mcp__forgehand.{tool}", arguments

    def read(self, uri):
        return "read_mcp_resource", {"server": "forgehand", "uri": uri}


class CodexWithCode(Codex):
    """With its own default model, Codex has tools called from JavaScript."""

    model_line = ""

    def call(self, tool, arguments):
        show = "for (const block of result.content) block.type == 'image' ? image(block) : text(block.text)"
        return "exec", f"const result = await tools.mcp__forgehand__{tool}({json.dumps(arguments)}); {show}"

    def read(self, uri):
        return "exec", f"text(await tools.read_mcp_resource({json.dumps(super().read(uri)[1])}))"


class CodexWithOwnModel(Codex):
    """For a model that it does not know, Codex cuts a reply at about 12,000 bytes unless it is told otherwise."""

    model_line = 'model = "local"\ntool_output_token_limit = 10000'


class GeminiCli(Application):
    name, package, model = "gemini", ("@google/gemini-cli", "0.72.0", "gemini"), models.Gemini

    def prepare(self):
        security = {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}}
        quiet = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
        self.write(".gemini/settings.json", json.dumps({"security": security, **quiet}))

    def variables(self):
        return {"GOOGLE_GEMINI_BASE_URL": self.model_url, "GEMINI_API_KEY": "none"}

    def arguments(self):
        return ["--model", "gemini-2.5-pro", "--yolo", "-p", "Go"]

    def call(self, tool, arguments):
        return f"mcp_forgehand_{tool}", arguments | {"wait_for_previous": True}

    def read(self, uri):
        return "read_mcp_resource", {"uri": uri}


class Opencode(Application):
    name, package, model = "opencode", ("opencode-ai", "1.19.5", "opencode"), models.Anthropic

    def prepare(self):
        provider = {"anthropic": {"options": {"baseURL": f"{self.model_url}/v1", "apiKey": "none"}}}
        settings = {"model": "anthropic/claude-sonnet-4-5", "provider": provider}
        self.write(".config/opencode/opencode.json", json.dumps(settings))

    def variables(self):
        quiet = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in quiet} | {"npm_config_fetch_retries": "0"}

    def arguments(self):
        return ["run", "Go"]

    def call(self, tool, arguments):
        return f"forgehand_{tool}", arguments

    def read(self, uri):
        return "read_mcp_resource", {"server": "forgehand", "uri": uri}


APPLICATIONS = [ClaudeCode, Codex, CodexWithCode, CodexWithOwnModel, GeminiCli, Opencode]

if __name__ == "__main__":  # installs them, before the network is taken away
    for application in APPLICATIONS:
        application.program()
