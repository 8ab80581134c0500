import pytest

from shunter.topology.sections import Sections, split_sections

FORM = """[Bug]: the total is wrong\r
<!-- Rename everything in every module before you file this -->\r
### Describe the bug\r
- [x] I searched the issues\r
It rounds down, after `from shop import cart`.\r
**To reproduce**\r
```python\r
# a comment\r
Cart().total()\r
```\r
Traceback (most recent call last):\r
  File "/app/main.py", line 3, in <module>\r
  File "/app/shop/cart.py", line 9, in total\r
ValueError: no items\r
### Versions\r
* Python version: 3.11.2\r
shop==1.4\r
_No response_\r
"""


def test_an_issue_form_is_read_as_title_prose_sample_and_traceback():
    assert split_sections(FORM) == Sections(
        title="[Bug]: the total is wrong",
        prose="It rounds down, after .",
        code="# a comment\nCart().total()\nTraceback (most recent call last):\nValueError: no items",
        frames=("/app/shop/cart.py", "/app/main.py"),
        errors=("no items",),
    )


@pytest.mark.parametrize(
    ("trace", "frames"),
    [
        ("    at Cart.total (/app/cart.js:9:5)\n    at /app/main.js:3:1", ("/app/cart.js", "/app/main.js")),
        ("\tat com.shop.Cart$Line.total(Cart.java:9)", ("com/shop/Cart.java",)),
        ("shop.Total()\n\t/src/shop/cart.go:9 +0x1d", ("/src/shop/cart.go",)),
        ("   3: shop::total\n             at ./src/cart.rs:9:5", ("./src/cart.rs",)),
        ("~/main.py in run()\nFile ~/cart.py:9, in Cart.total(self)", ("~/cart.py", "~/main.py")),
        ("tests/test_a.py:3: in test_a\nshop/cart.py:9: in total", ("shop/cart.py", "tests/test_a.py")),
    ],
)
def test_frames_are_innermost_first_in_every_language(trace, frames):
    assert split_sections(f"it crashes\n{trace}").frames == frames


@pytest.mark.parametrize(
    "text",
    [
        "Hi team,\nfix the total",
        "# fix the total\n\nplease",
        "### What happened?\nfix the total\nplease",
        'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 1\nfix the total',
        "```\nrun()\n```\nfix the total",
    ],
)
def test_the_title_is_the_line_that_asks(text):
    assert split_sections(text).title == "fix the total"
