"""TEMPORARY: lets modules that are not converted yet be imported. The last helper's landing makes it unused."""

from typing import Any

Json = Raw = dict[str, Any]
home_of = full_name = names_in = None
