"""What the drill does to the rig while requests flow. Each fault waits for proof that it struck, then ends."""

import signal
import time
from contextlib import suppress
from uuid import uuid4

from redis import OutOfMemoryError, RedisError

from tests.drill.rig import DEADLINE, MASTER, TASK_THREADS, direct, in_step
from tests.scripted_llm import HANG, Response, choose
from tests.serving.inline import STREAM, dead_letters
from tests.tasks.faulty_worker import CRASH
from tests.workers import eventually

_SLOW_SECONDS = 1.5


def send_a_request_that_crashes_its_worker(rig):
    rig.producer.send([{"id": "poison", "text": CRASH}])
    eventually(lambda: any(letter.entry.request_id == "poison" for letter in dead_letters(rig.redis)), timeout=300)


def swap_the_bundle(rig):
    rig.registry.publish(rig.next_bundle)
    for worker in rig.crew.workers:
        eventually(lambda worker=worker: worker.metric("shunter_bundle_info", version=rig.next_bundle.version))


def kill_a_worker(rig):
    process = rig.crew.freeze_holding_requests(1, rig.redis)
    process.kill()
    process.wait()


def freeze_a_worker_past_the_deadline(rig):
    before = _count(rig.crew.workers[1:], "shunter_reclaimed_total")
    process = rig.crew.freeze_holding_requests(0, rig.redis)
    time.sleep(DEADLINE)
    eventually(lambda: _count(rig.crew.workers[1:], "shunter_reclaimed_total") > before)
    process.send_signal(signal.SIGCONT)


def hang_the_llm(rig):
    before, script = _count(rig.crew.workers, "shunter_llm_failures_total"), rig.llm.script
    rig.llm.script = lambda call: HANG
    eventually(lambda: _count(rig.crew.workers, "shunter_llm_failures_total") > before)
    rig.llm.script = script


def give_a_queue_the_wrong_type(rig):
    queue = "agents.flight_status"
    eventually(lambda: rig.redis.set(queue, "not a list", nx=True))
    eventually(lambda: _count(rig.crew.workers, "shunter_dead_letters_total", cause="undeliverable"))
    rig.redis.delete(queue)


def fill_the_memory_of_redis(rig):
    _occupy_every_task_thread(rig)
    rig.redis.config_set("maxmemory", rig.redis.info("memory")["used_memory"] + 5_000_000)
    with suppress(OutOfMemoryError):
        # Larger than anything that the workers can free meanwhile.
        rig.redis.set("drill:ballast", bytes(1_000_000))
        rig.redis.setrange("drill:ballast", 30_000_000, b"!")
    eventually(lambda: any("OutOfMemory" in worker.get("/readyz")[1] for worker in rig.crew.workers))
    time.sleep(DEADLINE)
    rig.redis.delete("drill:ballast")
    rig.redis.config_set("maxmemory", 0)


def kill_and_restart_redis_twice(rig):
    _occupy_every_task_thread(rig)
    for _ in range(2):
        rig.master.kill()
        time.sleep(_SLOW_SECONDS)
        rig.master.start()
        rig.redis.xlen(STREAM)


def fail_over_by_sentinel(rig):
    with direct(rig.sentinel) as sentinel, direct(rig.replica) as replica:
        eventually(lambda: in_step(rig.replica))
        eventually(lambda: [one for one in sentinel.sentinel_slaves(MASTER) if one["master-link-status"] == "ok"])
        rig.doubled_before_failover = sum(times > 1 for times in list(rig.agents.seen.values()))
        rig.master.kill()
        with rig.producer.sending:
            eventually(lambda: not in_step(rig.replica))
            last = _order(replica.xinfo_stream(STREAM)["last-generated-id"])
            rig.unreplicated = {name for name, entry in rig.producer.accepted.items() if _order(entry) > last}
        sentinel.sentinel_set(MASTER, "down-after-milliseconds", 1000)
        eventually(lambda: sentinel.sentinel_master(MASTER)["port"] == rig.replica.port, timeout=120)


# The poison comes first, so that the first worker lives from there to the end and its memory can be followed.
FAULTS = [
    send_a_request_that_crashes_its_worker,
    swap_the_bundle,
    kill_a_worker,
    freeze_a_worker_past_the_deadline,
    hang_the_llm,
    give_a_queue_the_wrong_type,
    fill_the_memory_of_redis,
    kill_and_restart_redis_twice,
    fail_over_by_sentinel,
]


def await_tasks_on_every_worker(rig):
    """Reclaiming would hide a worker whose Celery consumer has died, but only a task asks the LLM."""
    before = [_count([worker], "shunter_llm_calls_total") for worker in rig.crew.workers]

    def all_have_called():
        _send_unsure(rig, 3)
        return all(
            _count([one], "shunter_llm_calls_total") > n for one, n in zip(rig.crew.workers, before, strict=True)
        )

    eventually(all_have_called)


def _occupy_every_task_thread(rig):
    """So that tasks end while Redis cannot take their acknowledgements."""
    calls, script, threads = len(rig.llm.calls), rig.llm.script, len(rig.crew.workers) * TASK_THREADS
    rig.llm.script = lambda call: Response(choose(None), delay=_SLOW_SECONDS)
    eventually(lambda: _send_unsure(rig, 2) or len(rig.llm.calls) >= calls + threads)
    rig.llm.script = script


def _send_unsure(rig, count):
    names = [f"valid-{uuid4().hex}" for _ in range(count)]
    with suppress(RedisError):
        rig.producer.send([{"id": name, "text": f"recommend a novel called {name[6:12]}"} for name in names])


def _count(workers, name, **labels):
    return sum(worker.metric(name, **labels) for worker in workers)


def _order(entry_id):
    return tuple(map(int, entry_id.split(b"-")))
