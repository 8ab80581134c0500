"""The `clarify` section of catalog.yaml: how to ask a user which of two scenes they mean."""

import re
from typing import Any

from pydantic import Field, ValidationError, field_validator

from shunter.catalog.section import Section
from shunter.messages import adapter

_PLACEHOLDER = re.compile(r"\{\w*\}")


class ClarifyConfig(Section):
    """The question's wording, and the `seconds` for which a request waits for its answer."""

    question: str = "Do you mean {first} or {second}?"
    seconds: float = Field(120, gt=0, le=24 * 3600)

    @field_validator("question")
    @classmethod
    def _require_two_placeholders(cls, question: str) -> str:
        if len(_PLACEHOLDER.findall(question)) != 2:
            raise ValueError('the question needs a place for each scene, as in "Do you mean {first} or {second}?"')
        return question

    def wording(self, first: str, second: str) -> str:
        """Return the question about two scenes. They fill its placeholders in order, whatever those are called."""
        start, middle, end = _PLACEHOLDER.split(self.question)
        return f"{start}{first}{middle}{second}{end}"


def expand_short_form(value: Any) -> Any:
    """Return the section that `true`, `false` or a question by itself stands for."""
    if not isinstance(value, str | bool):
        return value
    try:
        return {} if adapter(bool).validate_python(value) else None
    except ValidationError:
        return {"question": value}
