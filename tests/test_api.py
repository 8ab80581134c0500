import inspect
import re

import pytest

import shunter
from docs.generate import public_members
from shunter import errors


def public_objects():
    for name in shunter.__all__:
        yield name, (value := getattr(shunter, name))
        if inspect.isclass(value):
            yield from ((f"{name}.{member}", found) for member, found in public_members(value).items())


PUBLIC = dict(public_objects())


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_documents_its_arguments_and_result(name):
    value, text = PUBLIC[name], inspect.cleandoc(PUBLIC[name].__doc__ or "")
    assert text
    if isinstance(value, property) or (inspect.isclass(value) and issubclass(value, Exception)):
        return
    signature = inspect.signature(value)
    assert signature.parameters.keys() - {"self"} <= set(re.findall(r"^    \**(\w+): ", text, re.MULTILINE))
    assert inspect.isclass(value) or signature.return_annotation is None or "Returns:" in text


def test_every_error_that_the_api_raises_is_exported():
    defined = {name for name, value in vars(errors).items() if inspect.isclass(value)}
    documented = {
        name for value in PUBLIC.values() for name in re.findall(r"^ +(\w+): ", value.__doc__ or "", re.MULTILINE)
    }
    assert "DeadLettered" in documented
    assert defined & documented <= set(shunter.__all__)
