"""English patterns that recognise kinds of request."""

import re


def _any_of(words: str) -> re.Pattern[str]:
    """Return a pattern that matches any of these words in lower-case text, inflected or not."""
    return re.compile(rf"\b(?:{'|'.join(words.split())})(?:e|e?s|e?d|ing)?\b")


# The words that suggest each kind of edit, by the name of its feature.
EDITS = {
    "cosmetic": _any_of(
        r"typo misspel+ spelling grammar wording reword clarif(?:y|i) comment docstring doc document documentation "
        r"javadoc jsdoc readme whitespace indentation minor bump"
    ),
    "oversight": _any_of(r"missing unused unnecessary redundant obsolete duplicat extra stray"),
    "fix": _any_of(
        r"fix bugfix hotfix bug crash regression broken incorrect wrong fail prevent avoid correct handl guard "
        r"do\snot don't doesn't"
    ),
    "feature": _any_of(r"feat featur add implement introduc support allow new creat enabl expos"),
    "restructuring": _any_of(
        r"refactor restructur reorgani[sz] rework rewrit redesign mov split+ extract merg unif(?:y|i) consolidat "
        r"replac migrat convert port switch renam"
    ),
    "removal": _any_of(r"remov delet drop+ deprecat deprecation"),
    "sweep": _any_of(
        r"all every everywhere across throughout codebase whole entire various several consistent(?:ly)? "
        r"clean-?up lint linter typing type\s(?:hint|annotation|check) annotat moderni[sz] upgrad"
    ),
}

TEST_OR_DOC = re.compile(r"\b(?:tests?|specs?|docs|documentation|readme|changelog|examples?)\b")
LIST = re.compile(r" and |, | & ")
ALL = re.compile(r"\b(?:all|every|each|several|various)\b")
PLURAL = re.compile(r" [a-z]{3,}[^\Wisu]s\b")
# Edits that are small whatever they are made to.
TRIVIAL = re.compile(
    r"\b(?:(?:a|the|one|this|fix\w*|correct\w*) (?:\w+ )?(?:typo|misspelling|spelling (?:mistake|error))|typo in"
    r"|(?:add|fix|update|correct|remove|reword) (?:a|the) (?:docstring|comment|log line|log message)"
    r" (?:to|in|on|of|for|above|about|when|saying|explaining)|bump the (?:version|default)"
    r"|(?:change|raise|lower|increase|decrease) the (?:default value|log level)"
    r"|(?:remove|delete) (?:an|the) unused (?:import|variable)|add (?:a|the) missing (?:import|type hint|comma)"
    r"|add a (?:null|none|nil) check|one-line (?:fix|change))\b"
)
EVERYWHERE = re.compile(
    r"\b(?:everywhere|(?:across|throughout) (?:the|all|our)|(?:whole|entire) (?:code|project|repo|app|package)\w*"
    r"|(?:all|every) (?:\S+ ){0,2}(?:modules?|files?|packages?|endpoints?|services?)|\w+-wide)\b"
)
# The start of a clause. It keeps "fix the message about renaming" from being read as a rename.
_CLAUSE = r"(?:^\W*|[:,.;] |\b(?:please|and|then|to|you|we|should|must|let's) )"
# Words that stand between a verb and the name that it acts on.
_SYMBOL_KINDS = "function|method|class|variable|constant|module|helper|decorator"
_DESCRIPTIONS = (
    f"{_SYMBOL_KINDS}|parameter|argument|field|attribute|property|type|interface|struct|enum|trait|file|option|setting"
    "|the|our|local|global|private|public|internal|static|unused|deprecated|obsolete|old|legacy"
)
DESCRIPTIONS = frozenset(_DESCRIPTIONS.split("|"))
_OBJECT = rf" (?:(?:{_DESCRIPTIONS}) )*[`'\"]?(\w+(?:(?:[./#-]|::)\w+)*)(?:\(\))?[`'\"]?"
RENAMED = re.compile(rf"{_CLAUSE}renam(?:e|es|ed){_OBJECT}", re.IGNORECASE)
ORDERS_RENAME = re.compile(r"(?:(?:please|we should|let's|can you|could you) )*rename ", re.IGNORECASE)
# The name must be all of the object: "remove retry" takes away a name, and "remove retry delays" does not.
MOVED_OR_REMOVED = re.compile(
    rf"{_CLAUSE}(?:remov|delet|mov|replac|inlin)e[sd]?{_OBJECT}(?: (?:{_SYMBOL_KINDS}))?"
    r"(?=\.?$|[,.] | (?:to|into|out|with|by|from|in|and|everywhere)\b)",
    re.IGNORECASE | re.MULTILINE,
)
UNUSED = re.compile(r"\b(?:unused|dead|no longer (?:used|needed))\b")
# Other edits that every user of a name has to follow.
AFFECTS_USERS = re.compile(
    r"\b(?:be|get) (?:\S+ )?renamed\b|\b(?:change|update|alter)\w* (?:\S+ ){0,4}(?:signature|return type)\b"
    r"|\b(?:reorder|swap) the (?:argument|parameter)s\b"
    r"|\badd (?:\S+ ){0,2}(?:required|mandatory) (?:\S+ ){0,2}(?:argument|parameter)"
    r"|\b(?:everywhere|wherever)\b"
    r"|\b(?:all|every|its|their) (?:\S+ ){0,2}(?:callers?|call sites?|calls?|usages?|uses?|references?)\b"
    r"|\b(?:update|fix|migrate|adapt) (?:the )?(?:callers|call sites)\b"
)
USERS = re.compile(
    r"\b(?:who|what|which \w+) (?:calls?|uses?|imports?|depends?)\b"
    r"|\bwhere (?:is|are) .{1,80} (?:used|called|imported)\b"
    r"|^(?:(?:find|list|show|me|all|the) )*(?:callers|usages|uses|dependents|dependencies|importers) of\b"
    r"|^(?:find|list|show)\b.{1,20}\b(?:references|calls) to\b|\bwhat does .{1,80} (?:depend on|import)\b"
)
DEPENDENCIES = re.compile(r"\bdependencies of\b|\bwhat does .{1,80} (?:depend on|import)\b")
STRUCTURE = re.compile(
    r"\b(?:architecture|overview|(?:code|project|repo\w*|directory|folder|package) (?:layout|structure)"
    r"|(?:is|are) .{1,60} (?:organi[sz]ed|structured|laid out))\b"
)
_POLITELY = r"^\W*(?:(?:please|can you|could you|help me|i wonder) )*"
# A request to point at code, which changes nothing.
LOOKUP = re.compile(
    rf"{_POLITELY}(?:where(?:'s| is| are| do)|locate|show me|find (?:where|[`'\"])|list all)(?!.* and )"
)
# A request to find something out, where the size of any change is not yet known.
INQUIRY = re.compile(
    rf"{_POLITELY}(?:why|how (?:come|do|does|is|are|can|could|should|would)|what(?:'s)?|which|should we"
    r"|(?:is|are) (?:there|it|we)|does|explore|research|audit|analy[sz]e|explain|understand|assess|debug (?:the|why))\b"
    r"|\b(?:investigate|diagnose|(?:figure|find|work) out|look(?:ing)? (?:into|at why)|track down|whether we should"
    r"|pros and cons|trade-?offs|and recommend)\b"
)
# A symptom whose cause is not known.
UNKNOWN_CAUSE = re.compile(
    r"\b(?:sometimes|occasionally|randomly|intermittent(?:ly)?|sporadic(?:ally)?|for some reason|no idea|not sure"
    r"|now and (?:then|again)|from time to time|once in a while|at random"
    r"|(?:don'?t|do not) know|(?:take|have) a look|any ideas?|root cause|something(?:'s| is| seems| feels))\b"
)
# A complaint, as against an order: "the worker hangs" but not "stop the worker hanging".
COMPLAINT = re.compile(
    r"^(?:the|it|our|my|this|we|things|everything|users|\w+s (?:are|keep))\b.*"
    r"\b(?:slow\w*|sluggish|hang(?:s|ing)?|stuck|freez\w+|leak\w*|crash\w*|flaky|unstable|lost|broken?|wrong|weird"
    r"|fail(?:s|ing)|too (?:much|long)|(?:not|n't|stopped) work\w*)\b"
)
# The word beside a plain word that makes it a name: "the function uuid", "the retry decorator", "who calls uuid".
NAME_CUE = re.compile(
    rf"\b(?:(?:callers|usages|uses|signature|docstring) of|(?:calls|references) to|(?:who|what) calls){_OBJECT}"
    rf"|\b(?:{_SYMBOL_KINDS}) (?=(\w+))|\b(\w+)(?= (?:{_SYMBOL_KINDS})\b)",
    re.IGNORECASE,
)
# Plain words that may be a directory: "all backends", "every result backend", "rewrite the worker", "the cli package".
FAMILY_CUE = re.compile(r"\b(?:all|every|each)(?: the| of the)?(?=((?: \w+){1,2}))", re.IGNORECASE)
FOLDER_CUE = re.compile(
    r"\b(?:rewrite|redesign|restructure|rearchitect|port|migrate) (?:the|our) (?:whole |entire )?(\w+)"
    r"(?=\.?$| (?:to|in|from|so|on|with)\b)|\bthe (\w+) (?:package|directory|folder)\b",
    re.IGNORECASE,
)

_GRAMMAR = """
a about after again all also always an and any are as at be because been before being both but by can could did do does
doesn don each etc even ever every for from had has have here how i if in instead into is isn it its just let ll may me
might more most much must my need needs no not now of off often on once one only or other our out over please same
should since so some still such than that the their them then there these they this those to too under until up us via
want was we were what when where whether which while who why will with without would you your
"""
# Words that say what to do, or how things feel, and nothing about where.
_GENERIC = """
add added adds adding better bit broken bug bugs change changed changes chore clean cleanup cleanups code codebase
everything everywhere faster feat few fix fixed fixes fixing improve improved improvement improvements issue issues
little look make makes minor new nicer occasionally performance problem problems properly quality refactor refactored
refactoring remove removed removes seems slow small something sometimes stuff thing things typo typos update updated
updates use used uses using various weird work working works wrong
"""
STOP_WORDS = frozenset((_GRAMMAR + _GENERIC).split())
