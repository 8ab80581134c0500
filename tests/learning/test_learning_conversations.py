from shunter import load_router
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.writer import set_option
from shunter.learning.calibrate import calibrate
from shunter.learning.learn import learn
from shunter.settings import Settings
from tests.learning.live_traffic import TRAFFIC, labelled

# Here a farewell belongs to no agent.
CHATS = [
    Row(text=text, scene=scene, conversation=str(number))
    for number, row in enumerate(TRAFFIC * 2)
    for text, scene in [("hi there", None), (row.text, row.scene), ("4471 0093", row.scene), ("thanks", None)]
]


def test_learn_fits_the_context_layer_to_the_conversations_and_makes_no_follow_up_an_example(folder):
    def after_a_request(text):
        router = load_router(folder)
        return [router.route(turn, conversation="c").scene for turn in ("flight status of LH400", text)][1]

    # A follow-up is believed with about 0.9 here, so under a budget of 10 or 15% the last digit would decide it.
    set_option(folder, "max_error", 0.25)
    assert after_a_request("thanks") == "flight_status"
    learned = learn(folder, labelled(CHATS), Settings())
    learned.save()
    assert "The context layer was fitted to 90 conversations." in learned.notes
    assert (after_a_request("4471 0093"), after_a_request("thanks")) == ("flight_status", None)
    assert "4471 0093" not in {row.text for row in load_catalog(folder).rows()}

    again = calibrate(load_catalog(folder), CHATS, Settings())
    assert (again.attempt.certifying, again.gate.context_weights) == ([], load_router(folder).gate.context_weights)


def test_a_request_that_no_scene_owns_is_learned_although_a_greeting_came_before_it(folder):
    set_option(folder, "max_error", 0.1)
    learned = learn(folder, labelled(CHATS), Settings())
    learned.save()
    assert learned.after.error <= 0.1
    router = load_router(folder)
    assert [router.route(turn, conversation="c").scene for turn in ("hi there", "is my own flight late")] == [None] * 2
