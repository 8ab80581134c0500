from shunter.router.rerouting import reroute


def test_a_request_between_two_scenes_goes_to_the_other_when_one_refuses_it(router):
    wrong = router.route("write an email chasing the overdue invoice")
    again = reroute(router, wrong, None, with_plan=True)
    assert {wrong.scene or wrong.candidates[0].scene, again.scene} == {"email", "payment_follow_up"}
    assert wrong.scene not in [candidate.scene for candidate in again.candidates]


def test_a_request_that_fits_no_other_scene_falls_back(router):
    again = reroute(router, router.route("has the plane with our cargo landed yet?"), None, with_plan=True)
    assert (again.scene, again.reason, again.queue) == (None, "not_mine", "agents.general")
    assert again.rerouted_from == ("flight_status",)
