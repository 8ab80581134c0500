"""Split a request into what it asks and the evidence that it quotes: title, prose, code samples and tracebacks."""

import posixpath
import re
from dataclasses import dataclass

# A longer line is content, whatever it starts with.
_MAX_BOILERPLATE = 200

_GREETING = re.compile(r"^(?:hi|hello|hey|dear)\b[\w ]{0,20}[,.!:\n]\s*", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_FENCE = re.compile(r"\s*(?:```|~~~|\{\{\{|\}\}\})[^`]*$")
# What an issue form adds: headings, bold labels, tick boxes, tags and the marker of an empty answer.
_TEMPLATE = re.compile(r"#{1,6} .*|\*\*[^*]*\*\*:?|[-*] \[[ xX]\] .*|<\w+>.*</\w+>|</?\w+>|_No response_|[-=_*]+")
# A line such as `numpy==1.2`, `* Python version: 3.7.4` or `django 3.0`.
_VERSION_LINE = re.compile(r"[-*\s]*[\w@/.()`*-]+(?: [\w()`*]+){0,3}[\s:=|`*]+v?\d+\.\d\S*(?:\s+\S+){0,2}")
_LOG_LINE = re.compile(r"\[?(?:\d\d[\d/:-]{6}|(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL)\b)|Traceback \(|\$ ")
_CODE_LINE = re.compile(
    r"\t| {4}|>>>|In \[\d|Out\[\d|-*> ?\d|(?:from \S+ )?import [\w{*(]|(?:class|def|func|fn|function) \w+ ?[(:<{]"
    r"|(?:(?:const|let|var) )?[\w.]+(?:, ?\w+)* :?= |[\w.]+\(.*\);?$|@\w+(?:[.(]|$)|[])}]"
)
_ERROR_LINE = re.compile(r"(?:E +|Uncaught |Caused by: )?[\w.$]*(?:Error|Exception|Warning|panic): (.+)")

# Python prints the innermost frame last, in its own form or in that of IPython or pytest.
_INNERMOST_LAST = re.compile(r'File "(?P<path>[^"]+)", line \d|(?:File )?(?P<other_path>\S+\.py)(?::\d+[,:]?)? in \S')
# The JVM prints it first, and so do Node, Go and Rust.
_INNERMOST_FIRST = re.compile(
    r"at (?:[\w.]+/)?(?P<package>[\w.]+)\.[\w$]+\.[\w$<>]+\((?P<path>\w+\.\w+):\d+\)"
    r"|(?:at (?:[^(/]+ \()?|(?=\S+\.go:))(?P<other_path>\S+\.\w+):\d+(?::\d+)?\)?(?: \+0x\w+)?$"
)
_INLINE_IMPORT = re.compile(
    r"`?\bfrom [\w.]+ import [\w*]+`?|`import [\w.]+`|\bimport \w+(?:\.\w+)+(?= as |$)", re.MULTILINE
)


@dataclass(frozen=True, slots=True)
class Sections:
    """The parts of a request, without its template, its version lists and the imports quoted in its sentences.

    `code` has samples and pasted output. `frames` are the paths in tracebacks, innermost first, and `errors` are the
    messages of exceptions.
    """

    title: str
    prose: str = ""
    code: str = ""
    frames: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()


def split_sections(text: str) -> Sections:
    """Return the sections of a request.

    The title is the first line after any greeting. If the text opens with pasted output, it is the last line of prose.
    """
    lines = _GREETING.sub("", _COMMENT.sub("", text).strip()).splitlines() or [""]
    opens_with_output = any(kind.match(lines[0]) for kind in (_LOG_LINE, _FENCE, _INNERMOST_LAST))
    has_title = not opens_with_output and not (len(lines) > 1 and lines[0].startswith(("##", "**")))
    prose, code, inner_first, inner_last, errors = [], [], [], [], []
    fenced = False
    for line in lines[has_title:]:
        bare = line.strip()
        if _FENCE.match(line):
            fenced = not fenced
        elif frame := _INNERMOST_LAST.match(bare):
            inner_last.append(_path(frame))
        elif frame := _INNERMOST_FIRST.match(bare):
            inner_first.append(_path(frame))
        elif error := _ERROR_LINE.match(bare):
            errors.append(error[1])
            code.append(bare)
        elif not bare or _is_boilerplate(bare, fenced):
            continue
        elif fenced or _CODE_LINE.match(line) or _LOG_LINE.match(bare):
            code.append(bare)
        else:
            prose.append(bare)
    title = lines[0] if has_title or not prose else prose.pop(-1 if opens_with_output else 0)
    frames = (*reversed(inner_last), *inner_first)
    title, body = (_INLINE_IMPORT.sub("", part).strip() for part in (title.removeprefix("# "), "\n".join(prose)))
    return Sections(title, body, "\n".join(code), frames, tuple(errors))


def _is_boilerplate(line: str, fenced: bool) -> bool:
    """Return whether a line lists a version or, outside a code block, comes from an issue form."""
    if len(line) > _MAX_BOILERPLATE:
        return False
    return bool(_VERSION_LINE.fullmatch(line) or (not fenced and _TEMPLATE.fullmatch(line)))


def _path(frame: re.Match[str]) -> str:
    found = frame.groupdict("")
    folder = found.get("package", "").replace(".", "/")
    return posixpath.join(folder, found["path"] or found["other_path"])
