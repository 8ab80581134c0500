"""Small repositories for tests of the index and the selector."""

import subprocess
from functools import cache

from shunter.catalog.model import Catalog, Config, SelectorConfig
from shunter.encoders.prepare import prepare_encoder
from shunter.kinds.compiled import code_classifier, kind_parts
from shunter.settings import Settings
from shunter.topology.chooser import TopologyChooser
from shunter.topology.code_index import CodeIndex
from shunter.topology.indexing.repos import index_parts
from shunter.topology.indexing.sources import WorkingTree
from shunter.topology.indexing.structure import refresh_structure
from shunter.topology.search import Search
from shunter.topology.weights import default_weights

SHOP = {
    "shop/__init__.py": "",
    "shop/money.py": "def round_price(amount):\n    return amount\n\ndef parse(text):\n    return float(text)\n",
    "shop/cart.py": (
        "from shop.money import round_price\n\nclass Cart:\n    def total(self):\n        subtotal = sum(self.items)\n"
        "        return round_price(subtotal)\n"
    ),
    "shop/billing/invoice.py": (
        "from shop.cart import Cart\nfrom shop.money import round_price\n\nclass Invoice:\n    def total(self):\n"
        "        subtotal = 0\n        raise ValueError(f'the invoice {self.id} has already been paid')\n"
    ),
    "shop/billing/refund.py": "from shop.money import round_price\n\ndef refund(due):\n    return round_price(due)\n",
    "shop/mail/sender.py": "def send_email(address):\n    '''Deliver a message over SMTP. We parse the address.'''\n",
    "shop/mail/templates.py": "def render_newsletter(): ...\n\ndef rate_limit_exceeded(): ...\n",
    "shop/login.py": "def check_password(user, password):\n    '''Limit attempts, whatever their rate.'''\n",
    "tests/test_sender.py": "def test_smtp():\n    '''Deliver a message over SMTP. SMTP.'''\n",
    "README.md": "A shop. Deliver a message over SMTP.\n",
}


def write_files(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def index_of(folder, files):
    """Write the files into `folder`/repo, and index it with a cache beside it."""
    return CodeIndex.unpack(refresh_structure(WorkingTree(write_files(folder / "repo", files)), folder / "home").packed)


def catalog_with(root, **selector):
    return Catalog(folder=root.parent, config=Config(repos={"shop": root.name}, selector=SelectorConfig(**selector)))


@cache
def purposes():
    encoder = prepare_encoder(Catalog(), Settings())
    return code_classifier(Config(), encoder, Settings())


def chooser_for(catalog, parts=None):
    """A chooser over `parts`, or over a fresh index of the catalogue's repositories."""
    encoder = prepare_encoder(catalog, Settings())
    parts = parts or index_parts(catalog, encoder, Settings())
    return TopologyChooser({**parts, **kind_parts(catalog, encoder, Settings())}, catalog, encoder)


def retrieve(index, text, ask_llm=None, **selector):
    """Search with the default weights, and return the result and its paths."""
    search = Search(index, SelectorConfig(**selector), purposes())
    found = search.rank(search.match(text, ask_llm), default_weights().ranking)
    return found, [index.paths[file] for file in found.ranked]


def git(root, *arguments, stdin=None):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=root, input=stdin, text=True, check=True, capture_output=True).stdout.strip()


def clone_with(root, commits):
    """A clone of the shop whose history is `commits`: each a message, and the new content of some files."""
    write_files(root, SHOP)
    git(root, "init", "--initial-branch=main")
    script = ""
    for number, (message, files) in enumerate(commits):
        script += (
            f"commit refs/heads/main\ncommitter Test <test@example.com> {number} +0000\ndata <<END\n{message}\nEND\n"
        )
        script += "".join(f"M 644 inline {path}\ndata <<END\n{content}\nEND\n" for path, content in files.items())
    git(root, "fast-import", stdin=script)
    return root
