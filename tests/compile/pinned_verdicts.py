"""The verdicts that SCORING_VERSION stands for. After a change to scoring: `python -m tests.compile.pinned_verdicts`.

That raises the version, unless it has been raised since the latest release, and pins today's verdicts.
Processors round the int8 encoder differently, so a pinned verdict must hold with the cut-off moved either way.
The requests are model-written.
"""

import copy
import inspect
import json
import re
from dataclasses import replace
from pathlib import Path
from statistics import mean

from shunter import Request, load_router
from shunter.catalog.samples import sample_folder
from shunter.compile import saved_calibration
from tests.release.released import LATEST, STORED

PINNED = Path(__file__).with_suffix(".json")
# One processor's confidence in a request differs from another's by less than this, and their means by far less.
ROUNDING, MEAN_ROUNDING = 0.07, 0.02
REQUESTS = [
    "has CX880 landed yet",
    "please quote rail from Xi'an to Duisburg",
    "where is the balance sheet",
    "write to the agent in Rotterdam",
    "send the paperwork",
    "is there anything new from the broker in my mail",
    "tell the consignee by mail that we are running late",
    "what do we owe the carrier",
    "how much profit did we make in May",
    "book this receipt to the ledger",
    "make out an invoice for job 77",
    "the importer still has not paid invoice 12",
    "remind them that the balance is overdue",
    "who is late paying us",
    "wat would it cost too ship 3 palets to toronto",
    "price for a 20ft container to Lagos",
    "how heavy can a pallet be",
    "is the freighter from Doha delayed",
    "when does LH8220 get in",
    "where is my stuff",
    "invoice",
    "the plane",
    "quanto custa enviar dois paletes para Santos",
    "book me a table for two",
    "what is the weather in Dubai",
    "reset my password",
    "how much is a haircut",
    "I missed my flight to see my aunt",
    "thanks",
    "has CX880 landed yet? Also, chase the customer for invoice 4471",
    "quote two pallets by sea to Santos and then email the bill of lading to the shipper",
    "do not send an email to the customer",
    "don't chase the customer, just tell me our revenue last quarter",
    "Hi,\n\nwhat would air freight to Oslo cost?\n\nKind regards\nAna Lima\nAccounts receivable | +351 21 000 0000",
    "Has the flight landed?\n\nOn Monday, Bo <bo@example.com> wrote:\n> Your invoice is overdue, please pay it",
    "From: bo@example.com\nAuto-Submitted: auto-replied\nSubject: Out of office\n\nI am back on Monday.",
    "We had a long week at the warehouse. " * 60 + "Please chase the client for the unpaid invoice.",
]
TURNS = ["hello", "how much is sea freight to Santos?", "two pallets", "and has CX880 landed?", "thanks"]


def decide(router, shift=0.0):
    """Decide every request, with the gate's cut-off moved by `shift`."""
    router = copy.copy(router)
    router.gate = replace(router.gate, cutoff=router.gate.cutoff + shift)
    requests = [Request(str(number), text) for number, text in enumerate(REQUESTS)]
    requests += [Request(f"turn {number}", text, conversation=f"{shift}") for number, text in enumerate(TURNS)]
    return router.decide(requests)


def verdicts(decisions):
    """Where each request went, by the start of its text: a scene, those of its parts, or none."""
    found = {}
    for decision in decisions:
        parts = decision.plan.steps if decision.layer == "composite" else [decision]
        found[f"{decision.id}: {decision.text[:60]}"] = " + ".join(part.scene or "none" for part in parts)
    return found


def mean_confidence(decisions):
    return mean(decision.candidates[0].confidence for decision in decisions if decision.candidates)


def renew():
    version = saved_calibration.SCORING_VERSION
    released = json.loads((STORED / LATEST / "desk/calibration.json").read_text())["basis"]["scoring_version"]
    router = load_router(sample_folder("logistics"))
    decisions = decide(router)
    looser, stricter = (verdicts(decide(router, shift)) for shift in (-ROUNDING, ROUNDING))
    firm = {text: scene for text, scene in verdicts(decisions).items() if looser[text] == scene == stricter[text]}
    if version == released and PINNED.exists():
        version += 1
        source = Path(inspect.getfile(saved_calibration))
        source.write_text(re.sub(r"(?m)^SCORING_VERSION = \d+", f"SCORING_VERSION = {version}", source.read_text()))
    pinned = {
        "scoring_version": version,
        "cutoff": round(router.gate.cutoff, 3),
        "mean_confidence": round(mean_confidence(decisions), 3),
        "verdicts": firm,
    }
    PINNED.write_text(json.dumps(pinned, indent=1) + "\n")
    print(f"Pinned {len(firm)} of {len(decisions)} verdicts for scoring version {version}.")


if __name__ == "__main__":
    renew()
