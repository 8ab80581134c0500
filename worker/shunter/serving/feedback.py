"""Acts on feedback that a request went to the wrong scene: delivers it elsewhere, once, and keeps it to learn from."""

import logging
import time
from dataclasses import dataclass, replace

from redis import Redis

from shunter.catalog.labels import OUT_OF_SCOPE
from shunter.catalog.model import Row
from shunter.errors import BacklogFull, InvalidMessage
from shunter.labels.key import key_of, request_key
from shunter.labels.label import Label
from shunter.labels.provenance import CORRECTION
from shunter.layers.split.greetings import may_follow_up
from shunter.messages import Decision, Result
from shunter.origin import origin_of
from shunter.plans.attempts import plan_id, request_id
from shunter.plans.misrouted import as_decision, count_refusal, misrouted_step, reroute_step
from shunter.plans.run import Transition, advance, begin, fail
from shunter.plans.state import PlanRun
from shunter.reading.message import plain_text
from shunter.router import Router
from shunter.router.rerouting import MAX_REROUTES, NAMED_BY_FEEDBACK, reroute
from shunter.serving import metrics
from shunter.serving.catalog_watcher import RouterOf
from shunter.serving.logs import log
from shunter.serving.plan_updates import PlanUpdater
from shunter.serving.publisher import Publisher
from shunter.settings import Settings
from shunter.transport.conversation_store import ConversationStore
from shunter.transport.feedback_sender import latest_decision
from shunter.transport.keys import Keys
from shunter.transport.reply_writer import AnswerStore
from shunter.transport.stream_reader import Entry
from shunter.transport.traffic_sample import MAX_TEXT, CorrectionEntry, TrafficSample


@dataclass(frozen=True, slots=True)
class Correction:
    """What feedback says about a decision.

    Attributes:
        wrong: The decision that it is about.
        scene: The right scene, OUT_OF_SCOPE, or None if it is not known.
        rerouted: The decision that replaces it, or None if the request stays where it is.
        request: The masked request to learn from, or None for a follow-up, which means nothing on its own.
    """

    wrong: Decision
    scene: str | None
    rerouted: Decision | None
    request: Label | None


class FeedbackHandler:
    """Handles results with the status `not_mine`, from agents, and `feedback`, from `Client.feedback`."""

    def __init__(self, redis: Redis, settings: Settings, router: RouterOf) -> None:
        self._redis, self._keys, self._router = redis, Keys(settings.prefix), router
        self._publisher = Publisher(redis, settings)
        self._settler = self._publisher.settler
        self._plans = PlanUpdater(redis, self._keys, self._publisher)
        self._answers = AnswerStore(redis, self._keys)
        self._settings = settings

    def handle(self, entry: Entry, feedback: Result) -> bool:
        """Return whether the entry is finished. If not, it is a repeat or came too late. Raises InvalidMessage."""
        latest = latest_decision(self._redis, self._keys, request_id(feedback.delivery_id))
        about_a_step = plan_id(feedback.delivery_id) is not None
        if about_a_step or (feedback.status == "feedback" and (latest is None or latest.plan)):
            if (finished := self._handle_in_plan(entry, feedback)) is not None:
                return finished
            # The plan has expired. Only a step that it did not wait for can still be in need of an agent.
            latest = None
            if feedback.decision is None:
                return False
        if feedback.status == "feedback":
            wrong = latest or feedback.decision
        elif latest and feedback.decision is None and (latest.plan or latest.delivery_id != feedback.delivery_id):
            return False
        else:
            wrong = feedback.decision or latest
        if wrong is None:
            raise InvalidMessage("the decision is past SHUNTER_DECISION_TTL; send the whole message as `decision`")
        return self._handle_whole(entry, feedback, wrong)

    def _handle_whole(self, entry: Entry, feedback: Result, wrong: Decision) -> bool:
        router = self._router(wrong.catalog_name)
        if (correction := self._correction(router, feedback, wrong, with_plan=True)) is None:
            return False
        transition = None
        if decision := correction.rerouted:
            transition = begin(decision, router.catalog, time.time()) if decision.plan else None
            target = transition or router.catalog.destination(decision.scene, meta=decision.meta)
            settlement = self._settler.rerouted(entry, wrong, decision, target)
        elif feedback.status == "not_mine":
            settlement = self._settler.unclaimed(entry, wrong)
        else:
            settlement = self._settler.dropped(entry)
        settlement.correction = self._entry_for(correction)
        [receipt] = self._settler.settle([settlement])
        if receipt.status == "id_conflict" and self._redis.exists(str(settlement.claim)):
            # Other feedback moved this delivery first. A scene that a producer named then applies to the next one.
            latest = latest_decision(self._redis, self._keys, wrong.id)
            moved = latest is not None and len(latest.rerouted_from) > len(wrong.rerouted_from)
            return moved and feedback.status == "feedback" and self.handle(entry, feedback)
        if receipt.refused:
            if wrong.wants_answer:
                self._answers.add(wrong.id, {"error": "the request could not be rerouted", "detail": receipt.error})
            self._publisher.dead_letter(entry, receipt.status, receipt.error)
        elif receipt.status == "ok":
            self._record(feedback, correction)
            if transition:
                self._publisher.count_transition(transition)
        return True

    def _handle_in_plan(self, entry: Entry, feedback: Result) -> bool | None:
        """Return as `handle` does, or None if there is no such plan."""
        correction: Correction | None = None

        def event(run: PlanRun, refusing: dict[str, str]) -> Transition:
            nonlocal correction
            router = self._router(run.decision.catalog_name)
            now, state = time.time(), misrouted_step(run, feedback)
            correction = self._correction(router, feedback, as_decision(run, state), with_plan=False) if state else None
            changed = count_refusal(run, feedback, now)
            # A plan that a person cancelled, or that overspent, is not started again.
            if state and correction and run.status not in ("cancelled", "halted"):
                if correction.rerouted:
                    changed = reroute_step(changed, state.step.id, correction.rerouted, router.catalog, now)
                elif feedback.status == "not_mine":
                    [refused] = (other for other in changed.steps if other.step.id == state.step.id)
                    changed = fail(replace(changed, status="running"), refused, "the fallback agent refused it too")
            return replace(advance(changed, now, refusing), previous=run)

        finished = self._plans.apply(
            request_id(feedback.delivery_id), event, entry, lambda: self._entry_for(correction)
        )
        if finished is False and correction:
            settlement = replace(self._settler.dropped(entry), correction=self._entry_for(correction))
            finished = self._settler.settle([settlement])[0].status == "ok"
        if finished and correction:
            self._record(feedback, correction)
        return finished

    def _correction(self, router: Router, feedback: Result, wrong: Decision, with_plan: bool) -> Correction | None:
        """Return what the feedback says about `wrong`, or None if it was about an earlier delivery."""
        scene, seen = feedback.scene, feedback.decision
        if feedback.status == "feedback" and scene is None and seen and seen.rerouted_from != wrong.rerouted_from:
            return None
        refused = feedback.status == "not_mine" and scene in (*wrong.rerouted_from, wrong.scene)
        if scene is not None and (refused or (scene != OUT_OF_SCOPE and scene not in router.catalog.by_name)):
            log(logging.WARNING, "feedback_scene_ignored", id=wrong.id, scene=scene)
            scene = None
        nowhere_else = scene in (None, OUT_OF_SCOPE) or len(wrong.rerouted_from) >= MAX_REROUTES
        stays = self._settings.shadow or (nowhere_else if wrong.scene is None else scene == wrong.scene)
        # A request that got a question is delivered by the answer, or for want of one.
        rerouted = None if stays or wrong.question else reroute(router, wrong, scene, with_plan)
        return Correction(wrong, scene, rerouted, self._request_to_learn(router, wrong))

    def _request_to_learn(self, router: Router, wrong: Decision) -> Label | None:
        """Return the masked request, or None for a follow-up, which is no example of any scene by itself."""
        if wrong.layer == "context":
            return None
        text, subject = plain_text(wrong.text, wrong.subject)
        whole = Row(text=text, scene=None, subject=subject).masked(router.catalog.redactor)
        origin = origin_of(wrong.id, wrong.conversation, wrong.meta)
        fields = {"text": whole.text[:MAX_TEXT], "key": request_key(whole), "origin": origin, "llm": wrong.llm}
        request = Label.of(whole, CORRECTION, **fields)
        turns = self._conversations(wrong).load(wrong.conversation).parse().turns if wrong.conversation else ()
        if not may_follow_up(turn.text for turn in turns[:-1]):
            return request
        if wrong.detail == NAMED_BY_FEEDBACK:
            stands_alone = bool(self._earlier_corrections(request, wrong))
        else:
            stands_alone = wrong.layer in ("exact", "fuzzy")
        return request if stands_alone else None

    def _earlier_corrections(self, request: Label, wrong: Decision) -> list[Label]:
        """Return the waiting corrections that sent the request to the scene that it is now taken from."""
        return [one for one in self._sample(wrong).read() if (key_of(one), one.scene) == (request.key, wrong.scene)]

    def _entry_for(self, correction: Correction | None) -> CorrectionEntry | None:
        """Return what to keep of a named scene. It is stored as the feedback is finished, so that no crash loses it."""
        if correction is None or correction.scene is None or correction.request is None:
            return None
        wrong = correction.wrong
        scene = None if correction.scene == OUT_OF_SCOPE else correction.scene
        try:
            return self._sample(wrong).prepare_correction(correction.request.model_copy(update={"scene": scene}))
        except (BacklogFull, InvalidMessage) as error:
            log(logging.WARNING, "feedback_not_kept", id=wrong.id, error=str(error))
            return None

    def _record(self, feedback: Result, correction: Correction) -> None:
        """Count the feedback, let the conversation follow, and keep a request with no scene named for review."""
        metrics.RESULTS.labels(feedback.status).inc()
        wrong = correction.wrong
        request = correction.request
        if wrong.conversation and correction.rerouted:
            self._conversations(wrong).redirect(wrong.conversation, wrong.scene, correction.rerouted.scene)
        if request is None:
            return
        sample = self._sample(wrong)
        if wrong.detail == NAMED_BY_FEEDBACK and correction.scene != wrong.scene:
            # The earlier feedback on this request was wrong too.
            sample.forget(self._earlier_corrections(request, wrong))
        if correction.scene is None:
            unplaced = replace(wrong, text=request.text, scene=None, layer="fallback", reason="not_mine")
            sample.record([unplaced], self._router(wrong.catalog_name).catalog)

    def _sample(self, decision: Decision) -> TrafficSample:
        return TrafficSample(self._redis, self._settings.for_catalog(decision.catalog_name))

    def _conversations(self, decision: Decision) -> ConversationStore:
        return ConversationStore(self._redis, Keys(self._keys.prefix, decision.catalog_name))
