import os

import pytest

from shunter.errors import ShunterError
from shunter.topology.code_index import CodeIndex
from shunter.topology.indexing.sources import WorkingTree
from shunter.topology.indexing.structure import refresh_structure
from shunter.topology.search_keys import spelling_key
from tests.checkouts import SHOP, index_of, write_files


def qualified_names(index):
    parents = index.symbol_parent
    return [f"{index.names[parents[n]]}.{name}" if parents[n] >= 0 else name for n, name in enumerate(index.names)]


def edges(index):
    return {
        path: [index.paths[file] for file in files]
        for path, files in zip(index.paths, index.imports, strict=True)
        if files
    }


@pytest.mark.parametrize(
    ("path", "source", "names"),
    [
        ("a.py", "MAX = 1\nclass A:\n    @cached\n    async def b(self): local = 1\n", ["MAX", "A", "A.b"]),
        ("a.js", "class A { b() {} }\nconst c = () => 1;\nexports.d = function () {};", ["A", "A.b", "c", "d"]),
        ("a.ts", "export interface A {}\ntype B = 1;\nexport const c = 1;\nfunction d<T>(x: T) {}", list("ABcd")),
        ("a.tsx", "export const App = () => <div>{1}</div>;", ["App"]),
        ("a.go", "package a\nconst N = 1\ntype A struct{}\nfunc (a *A) B() {}\nfunc c() {}", ["N", "A", "B", "c"]),
        ("A.java", "class A { A() {} void b() {} enum C {} }", ["A", "A.b", "A.C"]),
        ("a.rs", "struct A;\nimpl A { fn b() {} }\ntrait C { fn d(); }", ["A", "A", "A.b", "C", "C.d"]),
    ],
)
def test_definitions_are_found_and_nested(tmp_path, path, source, names):
    assert qualified_names(index_of(tmp_path, {path: source})) == names


PROJECTS = {
    "python": (
        {
            "src/app/__init__.py": "from .core import run",
            "src/app/core.py": "import json\nfrom . import db\ndef run(): ...",
            "src/app/json.py": "",
            "src/app/db/__init__.py": "from ..json import *",
            "tests/test_run.py": "from app import run\nimport app.db as db",
        },
        {
            "src/app/__init__.py": ["src/app/core.py"],
            "src/app/core.py": ["src/app/db/__init__.py"],
            "src/app/db/__init__.py": ["src/app/json.py"],
            "tests/test_run.py": ["src/app/__init__.py", "src/app/core.py", "src/app/db/__init__.py"],
        },
    ),
    "a root that is a package": ({"__init__.py": "", "a.py": "import repo.b", "b.py": ""}, {"a.py": ["b.py"]}),
    "javascript": (
        {
            "src/app.ts": "import { add } from './math';\nimport 'react';\nimport('@/ui/view.js');",
            "src/math/index.ts": "export * from './add';",
            "src/math/add.ts": "export function add() {}",
            "src/ui/view.jsx": "const app = require('../app');",
            "src/react.js": "",
        },
        {
            "src/app.ts": ["src/math/add.ts", "src/math/index.ts", "src/ui/view.jsx"],
            "src/math/index.ts": ["src/math/add.ts"],
            "src/ui/view.jsx": ["src/app.ts"],
        },
    ),
    "go": (
        {
            "main.go": 'package main\nimport "example.com/shop/cart"\nfunc main() { cart.New() }',
            "cart/cart.go": "package cart\nfunc New() *Item { return nil }",
            "cart/item.go": "package cart\ntype Item struct{}",
        },
        {"main.go": ["cart/cart.go"], "cart/cart.go": ["cart/item.go"]},
    ),
    "java": (
        {
            "api/src/com/x/Api.java": "import com.x.db.Store;\nimport com.x.log.*;\nclass Api { Route r; Log l; }",
            "api/src/com/x/Route.java": "class Route {}",
            "db/src/com/x/db/Store.java": "class Store {}",
            "db/src/com/x/log/Log.java": "class Log {}",
        },
        {
            "api/src/com/x/Api.java": [
                "api/src/com/x/Route.java",
                "db/src/com/x/db/Store.java",
                "db/src/com/x/log/Log.java",
            ]
        },
    ),
    "rust": (
        {
            "src/lib.rs": "mod db;\nuse std::io::Read;",
            "src/db/mod.rs": "use crate::{error::Error, db::pool};",
            "src/db/pool.rs": "use super::super::error::Error;\nuse serde::Serialize;",
            "src/error.rs": "pub struct Error;",
        },
        {
            "src/lib.rs": ["src/db/mod.rs"],
            "src/db/mod.rs": ["src/db/pool.rs", "src/error.rs"],
            "src/db/pool.rs": ["src/error.rs"],
        },
    ),
}


@pytest.mark.parametrize("project", PROJECTS)
def test_imports_and_references_lead_to_files(tmp_path, project):
    files, expected = PROJECTS[project]
    assert edges(index_of(tmp_path, files)) == expected


def test_a_syntax_error_or_another_encoding_costs_only_what_it_touches(tmp_path):
    index = index_of(tmp_path, {"a.py": b"# caf\xe9\ndef good(): ...\ndef (((\n", "notes.rb": "def deploy; end"})
    assert index.names == ["good"]
    assert index.files_with(spelling_key("deploy")) == [index.paths.index("notes.rb")]


def test_only_changed_files_are_parsed_again_and_the_result_is_that_of_a_fresh_start(tmp_path):
    root = write_files(tmp_path / "repo", SHOP)
    first, again = (refresh_structure(WorkingTree(root), tmp_path / "home") for _ in range(2))
    assert (first.parsed, again.parsed, again.packed) == (len(SHOP), 0, first.packed)

    file = root / "shop/login.py"
    before = file.stat()
    file.write_text(file.read_text().replace("check_password", "probe_password"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    (root / "shop/cart.py").unlink()
    changed = refresh_structure(WorkingTree(root), tmp_path / "home")
    assert changed.parsed == 1
    assert {"probe_password", "Cart"} & set(CodeIndex.unpack(changed.packed).names) == {"probe_password"}
    assert changed.packed == refresh_structure(WorkingTree(root), tmp_path / "other home").packed


def test_a_damaged_cache_says_how_to_mend_it(tmp_path):
    index_of(tmp_path, SHOP)
    next(tmp_path.glob("home/indexes/*.sqlite")).write_text("not a database, and long enough to tell")
    with pytest.raises(ShunterError, match="delete it"):
        index_of(tmp_path, SHOP)
