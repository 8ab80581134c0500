"""Write stored/VERSION by running that release: `python -m tests.release.make_fixtures VERSION`.

The files stand for what users have on disk and in Redis. Run this only to add to them, never to make a test pass.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path

import yaml
from redis import Redis

from tests.release.make_kiosk import make_kiosk
from tests.release.released import LATEST, STORED, Release
from tests.release.snapshot import take_snapshot
from tests.release.workshop import LABELS, THREE_STEPS, WIDE_FIX, leave_a_plan_half_done, write_rows
from tests.scripted_llm import ScriptedLlm, choose
from tests.workers import eventually

CONFIG = """\
format: 1
encoder: sentence-transformers/all-MiniLM-L6-v2
device: cpu
gate: calibrated
split: true
fallback: {queue: agents.general}
repos: {shop: ../shop}
topologies:
  MULTIAGENT: {queue: agents.team, reports: true}
selector:
  search: [names, centrality, llm]
  relevance: 0.2
  min_known_words: 0.5
  subagent_files: 3
  fastpath_lines: 15
  confusion_cost: 1
plans:
  request: {budget: {seconds: 3600}}
  review: {model: largest, needs: [patch], least: {tokens: 10000}}
lexicon:
  intents: {create: [reserve]}
  entities: {tandem: [tandem]}
  domains: {hire: [hire, rent]}
"""
SCENES = {
    "repairs": {
        "description": "Mending and servicing bicycles",
        "keywords": ["puncture"],
        "reports": True,
        "examples": [
            "my brakes squeal and need adjusting",
            "the chain keeps slipping off",
            "can you straighten a buckled wheel",
            "the gears will not shift properly",
            "please replace a broken spoke",
            "my bike needs a full service",
            "the pedal has come loose",
            "can you fix a bent handlebar",
        ],
    },
    "rentals": {
        "description": "Bicycles for hire",
        "keywords": ["tandem"],
        "deliver": "stream",
        "reports": True,
        "examples": [
            "I would like to hire a bike for the weekend",
            "do you rent out electric bikes",
            "can I borrow two bicycles tomorrow",
            "is a mountain bike available to rent",
            "extend my rental by a day",
            "hire a child's bike and a helmet",
            "where do I return the rented bike",
            "reserve a city bike for Friday",
        ],
    },
    "billing": {
        "description": "Invoices, charges and refunds",
        "queue": "agents.accounts",
        "keywords": ["invoice"],
        "patterns": [r"^receipt \d+$"],
        "examples": [
            "you charged my card twice",
            "when will my deposit be refunded",
            "I need a copy of last month's bill",
            "can I pay by bank transfer",
            "the amount on my statement is wrong",
            "my payment was declined",
            "please refund the extra charge",
            "what is this fee on my bill",
        ],
    },
    "newsletter": {"keywords": ["newsletter"], "deliver": "celery", "task": "subscribe", "kwargs": {"prompt": "text"}},
    "website": {"keywords": ["traceback"], "kind": "code", "repo": "shop"},
}
REJECTS = ["what is the capital of Peru", "sing me a song", "how do I bake bread", "who won the election"]
IMPORTED = ["the saddle is cracked", "my rear light is broken", "the tyre is worn out", "the bell has rusted"]
PRICED_CLASS = "from prices import daily_rate\n\n\nclass {}:\n    def total(self):\n        return daily_rate()\n"
SHOP = {
    "booking.py": PRICED_CLASS.format("Booking"),
    "basket.py": PRICED_CLASS.format("Basket"),
    "prices.py": "def daily_rate():\n    return 12\n",
    "stock.py": "def count_bikes():\n    return 40\n",
    "mail.py": "def send_reminder(address):\n    return address\n",
}
# What the scripted LLM says. It garbles every other answer, which leaves a plain fallback.
VERDICTS = {"how tall do giraffes grow": None, "write a poem about fog": None, "which planet is the largest": None}


def main(version):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), ExitStack() as running:
        for name in [name for name in os.environ if name.startswith("SHUNTER_")]:
            del os.environ[name]
        Path("encoders").mkdir()
        release = Release(version, Path(scratch), Path(scratch, "encoders"))
        redis = start_redis(running, Path(scratch, "redis.sock"))
        llm = running.enter_context(
            ScriptedLlm(lambda call: choose(VERDICTS[call.request]) if call.request in VERDICTS else "pardon?")
        )
        Path("stored").mkdir()
        os.chdir("stored")
        write_catalogue(release)
        fit_selector(release)
        release.shunter("publish", "--catalog", "desk")
        with release.worker(**llm.env) as worker:
            worker.ready()
            learn_and_certify(release)
            export_reviews(release)
            fill_redis(release, redis)
            worker.stop()
        leave_a_backlog(release, redis)
        save_snapshot(redis, "redis.json")
        record_answers(release)
        if version != "0.1":
            redis.flushall()
            make_kiosk(release, redis)
            save_snapshot(redis, "named/redis.json")
        if version == LATEST:
            Path("surface.txt").write_text(release.python(STORED.parent / "surface.py", release.source / "docs"))
            release.python("-m", "shunter.agents.schemas", "schemas")
        shutil.rmtree(STORED / version, ignore_errors=True)
        shutil.copytree(".", STORED / version)


def save_snapshot(redis, name):
    # Bundles depend on the processor, and the other keys name the host.
    bundles = ("shunter:bundle:", "shunter:catalog:kiosk:bundle:", "shunter:catalogs")
    snapshot = take_snapshot(redis, (*bundles, "shunter:worker", "shunter:delivers-to:", "_kombu."))
    Path(name).write_text(json.dumps(snapshot, indent=1) + "\n")


def start_redis(running, socket):
    command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
    server = running.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    running.callback(server.kill)
    eventually(socket.exists)
    os.environ["SHUNTER_REDIS_URL"] = f"unix://{socket}"
    return Redis(unix_socket_path=str(socket), decode_responses=True)


def write_catalogue(release):
    Path("desk/scenes").mkdir(parents=True)
    Path("desk/catalog.yaml").write_text(CONFIG)
    for name, scene in SCENES.items():
        Path(f"desk/scenes/{name}.yaml").write_text(yaml.safe_dump({"name": name, **scene}, sort_keys=False))
    Path("shop").mkdir()
    for name, code in SHOP.items():
        Path("shop", name).write_text(code)
    rows = [(text, "repairs") for text in IMPORTED] + [(text, "none") for text in REJECTS]
    release.shunter("import", write_rows("../rows.csv", rows), "--into", "desk", "--holdout", "0.25")


def fit_selector(release):
    """Fit to a history in which fixes touch four files and features touch one."""
    changes = [("add coupons to Basket.total", ["basket.py"]), ("fix the crash in Basket.total", list(SHOP)[1:])] * 60
    script = ""
    for number, (message, files) in enumerate(changes):
        script += f"commit refs/heads/main\ncommitter A <a@example.com> {number} +0000\ndata <<END\n{message}\nEND\n"
        script += "".join(f"M 644 inline {name}\ndata <<END\n{number}\nEND\n" for name in files)
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], cwd="shop", check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd="shop", input=script, text=True, check=True)
    print(release.shunter("calibrate", "--catalog", "desk", "--repo", "shop"))
    shutil.rmtree("shop/.git")


def send(release, *texts):
    release.python("-c", f"from shunter import Client\nc = Client()\nfor id in c.submit_many({texts!r}): c.wait(id)")


def correct(release, text, scene):
    release.python("-c", f"from shunter import Client\nClient().correct({text!r}, {scene!r})")


def learn_and_certify(release):
    send(release, "how tall do giraffes grow")
    correct(release, "the mudguard rattles", "repairs")
    print(release.shunter("learn", "--catalog", "desk"))
    traffic = write_rows("../traffic.csv", LABELS.items())
    print(release.shunter("calibrate", traffic, "--catalog", "desk", "--max-error", "0.05"))
    release.shunter("publish", "--catalog", "desk")


def export_reviews(release):
    send(release, "write a poem about fog", "=SUM(A1:A9) in my spreadsheet", "translate this into Welsh")
    send(release, "translate this into Welsh")
    correct(release, "a cargo trike for moving day", "rentals")
    for kind in ("csv", "jsonl", "xlsx"):
        release.shunter("review", "--catalog", "desk", "--export", f"review.{kind}")
    [under_review] = release.home.glob("review/*.json")
    Path("under_review.json").write_text(under_review.read_text())


def fill_redis(release, redis):
    send(release, "which planet is the largest", "recommend a jazz album")
    correct(release, "the kickstand will not fold", "repairs")
    correct(release, "what rhymes with orange", None)
    redis.delete("agents.general", "agents.repairs", "agents.rentals", "agents.accounts")
    for key in [*redis.scan_iter("shunter:id:*"), *redis.scan_iter("shunter:outcome:*")]:
        redis.delete(key)

    redis.set("agents.accounts", "not a list")
    redis.xadd("shunter:requests", {"id": "blocked", "text": "resend invoice 7", "meta": '{"user": 7}'})
    redis.xadd("shunter:requests", {"id": "lost-repo", "text": "fix the typo", "repo": "garage"})
    eventually(lambda: redis.xlen("shunter:dead") == 2)
    redis.delete("agents.accounts")
    release.shunter("send", "resend invoice 8", "--id", "decided", "--meta", '{"user": 8}')
    redis.xadd("shunter:requests", {"id": "decided", "text": "resend invoice 9"})
    eventually(lambda: redis.xlen("shunter:dead") == 3)
    leave_a_plan_half_done(redis, "half-done")


def leave_a_backlog(release, redis):
    for arguments in (
        ["my brakes squeak, can you mend them", "--id", "waiting-fuzzy", "--budget", '{"tokens": 20000}'],
        ["receipt 12", "--id", "waiting-exact", "--meta", '{"user": 12, "name": "Zoë"}'],
        [WIDE_FIX, "--id", "waiting-code", "--repo", "shop"],
        ["resend invoice 8", "--id", "decided", "--meta", '{"user": 8}'],
    ):
        release.shunter("send", *arguments, "--no-wait")
    redis.xadd("shunter:requests", {"text": "invoice without an id"})


def record_answers(release):
    """What the release printed, for the tests to compare with."""
    texts = [
        *("the chain fell off again", "may I rent a bicycle on Monday", "I was billed too much", "receipt 31"),
        *("the mudguard rattles", "how tall do giraffes grow", "join the newsletter", THREE_STEPS),
    ]
    Path("../texts.txt").write_text("\n".join(texts))
    decisions = release.shunter("route", "--file", "../texts.txt", "--catalog", "desk", "--json")
    decisions += release.shunter("route", WIDE_FIX, "--repo", "shop", "--catalog", "desk", "--json")
    Path("printed").mkdir()
    Path("printed/route.jsonl").write_text(decisions)
    for name, arguments in {
        "eval.json": ["eval", "desk/traffic.jsonl", "--catalog", "desk"],
        "status.json": ["status"],
        "status_plan.json": ["status", "half-done"],
        "dead_list.jsonl": ["dead", "list"],
    }.items():
        Path("printed", name).write_text(release.shunter(*arguments, "--json"))


if __name__ == "__main__":
    main(sys.argv[1])
