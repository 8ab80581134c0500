import pytest

from shunter.topology.indexing.manifests import read_aliases
from tests.checkouts import index_of, retrieve

TS = {
    "libs/acl/src/index.ts": "export * from './rules';",
    "libs/acl/src/rules/index.ts": "export * from './check';",
    "libs/acl/src/rules/check.ts": "export function allow() {}",
}
PACKAGE = "libs/acl/package.json"
CARGO = {"crates/acl/src/lib.rs": "pub mod rules;", "crates/acl/src/rules.rs": "pub fn allow() {}"}
CRATE = CARGO | {"crates/acl/Cargo.toml": '[package]\nname = "depot-access"'}
GO = {"libs/acl/go.mod": "module example.com/access/v2\n", "libs/acl/check.go": "package access\nfunc allow() {}"}
JAVA = {"acl/src/main/java/com/depot/Allow.java": "package com.depot;\nclass Allow {}"}


def ts(imported):
    return "apps/api/use.ts", f"import {{ allow }} from '{imported}';"


# Each has the library's files, and a file in another package that uses `allow` or `Allow`.
MONOREPOS = {
    "npm, built": (TS | {PACKAGE: '{"name": "access", "main": "dist/index.js"}'}, ts("access")),
    "npm, no entry": (TS | {PACKAGE: '\ufeff{"name": "@d/access"}'}, ts("@d/access")),
    "npm, deep import": (TS | {PACKAGE: '{"name": "@d/access"}'}, ts("@d/access/rules/check.js")),
    "npm, exports": (
        TS | {PACKAGE: '{"name": "@d/a", "exports": {"./x/*": {"import": "./dist/rules/*.js"}}}'},
        ts("@d/a/x/check"),
    ),
    "npm, linked": (TS | {"apps/api/package.json": '{"dependencies": {"a": "file:../../libs/acl"}}'}, ts("a")),
    "npm, require": (TS | {PACKAGE: '{"name": "a"}'}, ("apps/use.js", "const a = require('a');\na.allow();")),
    "tsconfig": (
        TS | {"tsconfig.base.json": '// x\n{"compilerOptions": {"paths": {"@x/*": ["libs/*/src"], /* y */},}}'},
        ts("@x/acl"),
    ),
    "deno": (TS | {"libs/acl/deno.json": '{"name": "@d/a", "exports": "./src/index.ts"}'}, ts("@d/a")),
    "deno, import map": (TS | {"deno.jsonc": '{"imports": {"acl/": "./libs/acl/src/",}}'}, ts("acl/rules/check.ts")),
    "go": (GO, ("api/use.go", 'package api\nimport "example.com/access/v2"\nvar f = access.allow')),
    "rust, use": (CRATE, ("api/src/main.rs", "use depot_access::rules::allow;")),
    "rust, path": (CRATE, ("api/src/main.rs", "fn main() { depot_access::rules::allow(); }")),
    "rust, renamed": (
        CARGO | {"api/Cargo.toml": '[dependencies]\nauth = { package = "acl", path = "../crates/acl" }'},
        ("api/src/main.rs", "use auth::rules;\nfn main() { rules::allow(); }"),
    ),
    "rust, in tests": (
        CARGO | {"api/Cargo.toml": '[dev-dependencies]\nauth = { package = "acl", path = "../crates/acl" }'},
        ("api/tests/use.rs", "use auth::rules::*;\nfn main() { allow(); }"),
    ),
    "python, module": (
        {"libs/acl/pyproject.toml": "", "libs/acl/src/access.py": "def allow(): ..."},
        ("api/use.py", "import access\naccess.allow()"),
    ),
    "python, re-exported": (
        {"libs/a/access/__init__.py": "from .rules import *", "libs/a/access/rules.py": "def allow(): ..."},
        ("api/use.py", "import access\naccess.allow()"),
    ),
    "java, same package": (JAVA, ("api/src/main/java/com/depot/Use.java", "class Use { Allow a; }")),
    "java, qualified": (JAVA, ("api/src/main/java/org/Use.java", "class Use { com.depot.Allow a; }")),
}


@pytest.mark.parametrize("monorepo", MONOREPOS)
def test_a_rename_reaches_a_sibling_package_and_no_namesake(tmp_path, monorepo):
    files, (user, source) = MONOREPOS[monorepo]
    namesake = "other/namesake." + user.rpartition(".")[2]
    index = index_of(tmp_path, files | {user: source, namesake: "// allow Allow"})
    text = "rename the class Allow" if "java" in monorepo else "rename the function allow"
    _, reached = retrieve(index, text)
    assert user in reached
    assert namesake not in reached


@pytest.mark.parametrize("content", [b"{", b"[]", b'{"name": 1, "exports": 2}', b"\xff", b"[" * 5000])
def test_a_malformed_manifest_declares_nothing(content):
    assert read_aliases("package.json", content) == read_aliases("Cargo.toml", content) == ()
