"""Three model APIs that follow a script. Each makes the next call, and keeps what its client sent it."""

import json
from dataclasses import dataclass, field

from tests.support.proxy import Answer


@dataclass
class Model:
    calls: list  # of a tool's name, as the client has it, and its arguments
    requests: list = field(default_factory=list)

    def __call__(self, request):
        body = json.loads(request.body or "{}")
        is_turn = self.offers_tools(body)  # clients also ask for titles and the like
        self.requests += [body] * is_turn
        done = len(self.results_in(body))
        events = self.events(done, *self.calls[done]) if is_turn and done < len(self.calls) else self.events(done)
        lines = (f"event: {one.get('type')}\n" * ("type" in one) + f"data: {json.dumps(one)}\n\n" for one in events)
        return Answer(200, "".join(lines).encode(), {"content-type": "text/event-stream"})

    def offers_tools(self, body):
        return bool(body.get("tools"))

    @property
    def results(self):
        """What came back for each call, as it was first shown: clients shorten old results."""
        shown = {}
        for body in self.requests:
            shown = dict(enumerate(self.results_in(body))) | shown
        return [shown[number] for number in sorted(shown)]


class Anthropic(Model):
    def results_in(self, body):
        blocks = (block for message in body.get("messages", []) for block in message["content"])
        return [block["content"] for block in blocks if isinstance(block, dict) and block["type"] == "tool_result"]

    def events(self, number, name=None, arguments=None):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        if name:
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
        return [
            {"type": "message_start", "message": message | {"usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if name else "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]


class Responses(Model):
    def offers_tools(self, body):
        return "input" in body

    def results_in(self, body):
        return [item["output"] for item in body.get("input", []) if item.get("type", "").endswith("call_output")]

    def events(self, number, name=None, arguments=None):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        if isinstance(arguments, str):
            item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": name, "input": arguments}
        elif name:
            space, _, name = name.rpartition(".")
            item = {"type": "function_call", "call_id": f"call_{number}", "name": name}
            item |= {"arguments": json.dumps(arguments)} | ({"namespace": space} if space else {})
        response = {"id": f"resp_{number}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]


class Gemini(Model):
    def results_in(self, body):
        turns = (turn["parts"] for turn in body.get("contents", []))
        return [parts for parts in turns if any("functionResponse" in part for part in parts)]

    def events(self, number, name=None, arguments=None):
        part = {"functionCall": {"name": name, "args": arguments}} if name else {"text": "Done."}
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]
