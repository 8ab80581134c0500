import pytest

QUOTE, CHASE = "Quote sea freight to Oslo", "Send a payment reminder to ACME"
STORY = (
    "Our customers are paying later and later, and several invoices are overdue. The flight from Doha was delayed "
    "again, so the plane landed at midnight. Our revenue for March is down and the profit margin is thin. "
    "Sea freight prices to Santos have doubled since last year, which does not help anybody here at all."
)


def scenes(decision):
    return [step.scene for step in decision.plan.steps] if decision.plan else None


@pytest.mark.parametrize(
    "text",
    [
        STORY,
        f"{STORY} {QUOTE}. Also, give me a good recipe for pancakes.",
        f"{QUOTE}\n\n{STORY}\n\n{CHASE}.",
        f"The portal crashes. Steps to reproduce:\n1. {QUOTE}\n2. {CHASE}",
        f"The portal crashes.\nSteps:\n1. {QUOTE}\n2. {CHASE}",
        f"1. {QUOTE}\n2. {CHASE}\nExpected: no crash",
        "First I quoted sea freight to Oslo, then I sent a payment reminder to ACME. Is the flight from Doha delayed?",
        f"### What happened\nA crash.\n### Steps to reproduce\n{QUOTE}. Then {CHASE.lower()}.",
        f"{STORY}\n1. Log in as an administrator\n2. {QUOTE}\n3. {CHASE}\n4. The page goes blank",
    ],
)
def test_descriptions_titles_and_steps_to_reproduce_are_no_plan(router, text):
    assert scenes(router.route(text)) is None


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        (None, f"{STORY}\n\n{QUOTE}. Also, {CHASE.lower()}."),
        (None, f"{STORY} Two things:\n1. {QUOTE}\n2. {CHASE}"),
        (None, f"I tried the portal:\n1. Log in\n2. It crashes\n\nPlease {QUOTE.lower()}. Also, please {CHASE}."),
        ("Northwind account", f"Hello,\n\n{QUOTE}, and then {CHASE.lower()}.\n\nRegards,\nBo Berg"),
    ],
)
def test_a_long_message_that_plainly_asks_for_two_things_is_split(router, subject, text):
    assert scenes(router.route(text, subject=subject)) == ["quoting", "payment_follow_up"]
