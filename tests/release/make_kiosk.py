"""The part of make_fixtures that needs 0.2: a named catalogue with labels, conversations and an outbox."""

import json
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from shunter.serving.private_redis import free_port
from tests.deliveries.endpoint import SECRET, Endpoint, Reply
from tests.release.workshop import LABELS, WEBHOOK, fill_in_csv, write_rows
from tests.workers import eventually

NAME = ("--name", "kiosk")
KIOSK = ("--catalog", "named/kiosk", *NAME)
ORDERS = "name: orders\nkeywords: [wholesale]\ndeliver: http\nurl: {}\n"
# The requests in the file that rows are picked from, and those that workers decide.
POOL = [text for text in LABELS if "October" not in text]
LIVE = [text for text in LABELS if "October" in text]


def make_kiosk(release, redis):
    scenes = Path("named/kiosk/scenes")
    scenes.mkdir(parents=True)
    Path("named/kiosk/catalog.yaml").write_text("format: 1\nmax_error: 0.05\n")
    for scene in ("repairs", "rentals", "billing"):
        text = Path(f"desk/scenes/{scene}.yaml").read_text()
        (scenes / f"{scene}.yaml").write_text(text.replace("reports: true\n", "").replace("deliver: stream\n", ""))
    shutil.rmtree(release.home / "review")

    with Endpoint(lambda call: Reply(503)) as endpoint, release.worker(SHUNTER_WEBHOOK_SECRET=SECRET) as worker:
        (scenes / "orders.yaml").write_text(ORDERS.format(endpoint.url))
        pool = write_rows("../pool.csv", [(text, "") for text in POOL])
        learn_on_the_page(release, pool)
        pick_twice(release, pool)
        release.shunter("publish", *KIOSK)
        worker.ready()
        reject_a_request(release)
        send(release, *({"text": text, "id": f"live-{number}"} for number, text in enumerate(LIVE)))
        audit_in_sheets(release)
        answer_on_the_page(release)
        Path("named/audit.json").write_text(release.shunter("audit", *NAME, "--json"))
        converse(release)
        send(release, *({"text": f"wholesale order {n}", "id": f"order-{n}", "conversation": "shop"} for n in (1, 2)))
        eventually(lambda: endpoint.calls)
        worker.stop()

    # The tests put their own endpoint here.
    (scenes / "orders.yaml").write_text(ORDERS.format(WEBHOOK))
    for key in redis.scan_iter("shunter:outbox:1:message:*"):
        redis.hset(key, "destination", redis.hget(key, "destination").replace(endpoint.url, WEBHOOK))
    for pattern in ("agents.*", "shunter:*:live-*", "shunter:outbox:1:error:*"):
        for key in redis.scan_iter(pattern):
            redis.delete(key)
    save_review_files(release)


def send(release, *requests):
    program = f"""
from shunter import Client
client = Client()
for request in {requests!r}:
    client.wait(client.submit(**request, catalog="kiosk"))
"""
    release.python("-c", program)


def reject_a_request(release):
    """This writes origins.jsonl."""
    send(release, {"text": "write a poem about fog", "id": "poem", "meta": {"customer": 7}})
    release.shunter("review", *KIOSK, "--export", "../clusters.csv")
    fill_in_csv(Path("../clusters.csv"), {"write a poem about fog": "none"})
    release.shunter("review", *KIOSK, "--apply", "../clusters.csv")


def pick_twice(release, pool):
    """The first sheet is learned, and the second is still with the person who labels it."""
    release.shunter("review", pool, *KIOSK, "--pick", "40", "--export", "../first.csv")
    fill_in_csv(Path("../first.csv"), LABELS)
    print(release.shunter("learn", "../first.csv", *KIOSK))
    release.shunter("review", pool, *KIOSK, "--pick", "5", "--export", "named/picked.csv")


def audit_in_sheets(release):
    """Likewise for the audit."""
    release.shunter("audit", *NAME, "--export", "../audited.csv", "--count", "4")
    fill_in_csv(Path("../audited.csv"), LABELS | {"write a poem about fog": "none"})
    release.shunter("audit", *NAME, "--apply", "../audited.csv")
    release.shunter("audit", *NAME, "--export", "named/audit.csv", "--count", "3")


@contextmanager
def page(release, *files):
    """Serve the review page, and give a function that posts to it and one that answers its next request."""
    port = free_port()
    command = (sys.executable, "-m", "shunter", "review", *files, *KIOSK, "--web", "--port", str(port))
    api = httpx.Client(base_url=f"http://127.0.0.1:{port}/api", headers={"X-Reviewer": "ana"}, timeout=300)

    def post(path, **body):
        return api.post(path, json=body).raise_for_status().json()

    def answer(edit="{}", **reply):
        task = eventually(lambda: post("/next"))
        scene = LABELS.get(task["text"], "none")
        reply = {"scenes": [] if scene == "none" else [scene], "text": edit.format(task["text"])} | reply
        post("/answer", id=task["id"], **reply)
        return reply

    with release.worker(command=command) as server, api:
        eventually(lambda: "Open http" in server.log, timeout=300)
        yield post, answer
        server.stop()


def learn_on_the_page(release, pool):
    """This comes first, since the page of 0.2 cannot learn once the catalogue has learned labels."""
    with page(release, pool) as (post, answer):
        answer()
        answer()
        post("/learn", id=post("/learn/preview")["id"])


def answer_on_the_page(release):
    """Leave an answer of each kind waiting to be learned. answers.json records them."""
    with page(release) as (_, answer):
        answers = {"plain": answer()}
        answers["edited"] = answer("{}, says Zoë")
        answers["none"] = answer(text="which bus goes to the zoo", scenes=[])
        answers["several"] = answer(text="mend my brakes and send the bill", scenes=["repairs", "billing"])
        answers["skipped"] = answer(scenes=None)
        answers["new scene"] = answer(text="are you hiring a mechanic", scenes=["jobs"], new_scene="Vacancies")
    Path("named/answers.json").write_text(json.dumps(answers, indent=1) + "\n")


def converse(release):
    send(release, *({"text": "can I rent a bike for Sunday", "conversation": name} for name in ("topic", "held")))
    program = """
from shunter import Client
client = Client()
client.reply("topic", "How many bikes would you like to hire?", catalog="kiosk")
client.hold("held", "billing", seconds=900, catalog="kiosk")
"""
    release.python("-c", program)


def save_review_files(release):
    """Their names start with 16 characters that stand for the catalogue's path."""
    Path("named/review").mkdir()
    for path in (release.home / "review").iterdir():
        if path.suffix != ".lock":
            shutil.copy(path, f"named/review/PATH{path.name[16:]}")
