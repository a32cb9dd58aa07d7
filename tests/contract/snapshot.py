"""What programs may rely on, one line for each tool. `make reference` rewrites it, so that review sees any change."""

import json
from pathlib import Path

from forgehand.core.operations.index import all_tools

FILE = Path(__file__).with_name("schemas.jsonl")
TOOLS = all_tools()


def snapshot():
    def line(tool):
        facts = {"name": tool.name, "effect": tool.effect.name.lower(), "input": tool.input_schema}
        facts |= {"output": tool.output_schema, "resource": tool.resource and tool.resource.template}
        return json.dumps({key: value for key, value in facts.items() if value}, separators=(",", ":")) + "\n"

    return "".join(map(line, sorted(TOOLS, key=lambda tool: tool.name)))


if __name__ == "__main__":
    FILE.write_text(snapshot())
