"""How clinc150's requests are routed when each is wrapped as a reply to a mail about another scene.

A reply has a greeting, a signature, a legal footer and a quoted message. The catalogue is train10, with the estimated
gate. The wrappings are model-written, in layouts that the reader was written for, so real mail leaves more boilerplate
in. Errors rise because a vague request follows its thread, which here is always about something else.
"""

import argparse
import random
from collections.abc import Sequence
from pathlib import Path

from benchmarks.composite import open_router
from benchmarks.data import catalog_of, read_split
from benchmarks.mail_forms import FORMS, Reply, reply_to
from shunter.catalog.model import Row
from shunter.messages import Request
from shunter.router import Router


def report(name: str, router: Router, requests: Sequence[Request], scenes: Sequence[str | None]) -> None:
    decisions = router.decide(requests)
    routed = sum(decision.layer != "fallback" for decision in decisions)
    right = sum(scene is not None and one.scene == scene for one, scene in zip(decisions, scenes, strict=True))
    in_scope = sum(scene is not None for scene in scenes)
    print(f"{name}: routed rightly {right / in_scope:.1%}, wrong {(routed - right) / max(routed, 1):.1%} of routed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--rows", type=int, help="use a sample of this many rows")
    args = parser.parse_args()

    router = open_router(catalog_of(read_split(args.data, "clinc150", "train10"), "clinc150-train10"))
    chance = random.Random(0)
    rows = read_split(args.data, "clinc150", args.split)
    rows = chance.sample(rows, args.rows or len(rows))
    scenes = [row.scene for row in rows]

    def other_than(row: Row) -> Row:
        while (other := chance.choice(rows)).scene in (row.scene, None):
            pass
        return other

    def wrapped(form: str, replies: Sequence[Reply], with_subject: bool) -> list[Request]:
        return [Request("", FORMS[form](one), subject=f"Re: {one.subject}" * with_subject or None) for one in replies]

    replies = [reply_to(other_than(row).text, row.text, chance) for row in rows]
    report("bare", router, [Request("", row.text) for row in rows], scenes)
    for form in FORMS:
        report(form, router, wrapped(form, replies, with_subject=False), scenes)
    report("Gmail, HTML, with the thread's subject", router, wrapped("Gmail, HTML", replies, with_subject=True), scenes)
    follow_ups = [reply_to(row.text, "Any news?", chance) for row in rows]
    report('"Any news?" above the request', router, wrapped("Gmail, HTML", follow_ups, with_subject=False), scenes)


if __name__ == "__main__":
    main()
