"""For tests of the frame: operations that exist only in a test, and a stub with one Redmine issue."""

from forgehand.core.config.settings import load_settings
from forgehand.core.operations.declaration import Declaration, Effect
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.core.operations.indexing import describe
from tests.support.proxy import Answer

KEY = "0123456789abcdef"


def operation_of(function, effect=Effect.READ):
    operation = describe(function, Declaration(effect, listed=True))
    vars(operation)["function"] = function  # a local function cannot be imported
    return operation


def dispatcher_of(*functions, effect=Effect.READ, environment=None, **flags):
    dispatcher = Dispatcher(load_settings({"toolsets": "all", **flags}, environment or {}))
    dispatcher.registry.tools = {function.__name__: operation_of(function, effect) for function in functions}
    return dispatcher


def serve_one_issue(stub, **fields):
    """Returns the environment that points at the stub."""
    moment = "2026-01-02T03:04:05Z"
    issue = {"id": 7, "subject": "Größe", "created_on": moment, "updated_on": moment, **fields}
    issue |= {"project": {"id": 1, "name": "Web"}, "status": {"id": 1, "name": "New", "is_closed": False}}
    stub.on("GET", "/(users/current|my/account).json", Answer(body={"user": {"id": 1}}))
    stub.on("GET", "/issues/7.json", Answer(body={"issue": issue}))
    stub.on("GET", r"^/projects\.json", Answer(401))  # it shows visitors nothing
    return {"REDMINE_URL": stub.url, "REDMINE_API_KEY": KEY}


def serve_one_attachment(stub, filename, data):
    """Attachment 1 of issue 7."""
    environment = serve_one_issue(stub, attachments=[{"id": 1, "filename": filename, "filesize": len(data)}])
    stub.on("GET", "/attachments/download/1", Answer(body=data))
    return environment
