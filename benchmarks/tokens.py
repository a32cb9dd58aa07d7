"""Counts o200k_base tokens, with the vocabulary that npm's gpt-tokenizer ships."""

import json
import subprocess
from collections.abc import Iterable

from benchmarks.environments import node_modules, with_node

_COUNT = """
const { countTokens } = require("gpt-tokenizer/encoding/o200k_base");
const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(texts.reduce((sum, text) => sum + countTokens(text), 0));
"""


def tokens(texts: Iterable[str]) -> int:
    folder = node_modules("gpt-tokenizer", "4.1.2").parent
    sent = json.dumps(list(texts)).encode()
    return int(subprocess.check_output(["node", "-e", _COUNT], input=sent, cwd=folder, env=with_node()))
