"""The contents of Redis as JSON, which a person can read and any version of Redis can load."""

import re
import time

_TIME_FIELD = re.compile(r'("(?:released|due|expires|time)":)(\d{10}(?:\.\d+)?)')


def take_snapshot(redis, leave_out):
    """Every key that starts with none of `leave_out`. The client must decode responses."""
    keys = sorted(key for key in redis.scan_iter() if not key.startswith(leave_out))
    return {"taken": int(time.time()), "keys": {key: _read(redis, key) for key in keys}}


def restore_snapshot(redis, snapshot):
    """Load a snapshot with its times moved forward, so that nothing in it is overdue or expired."""
    age = int(time.time()) - snapshot["taken"] - 1
    for key, saved in snapshot["keys"].items():
        match saved["type"]:
            case "string":
                redis.set(key, move_times(saved["value"], age))
            case "list":
                redis.rpush(key, *saved["value"])
            case "zset":
                members = saved["value"].items()
                redis.zadd(key, {move_times(member, age): _moved_score(score, age) for member, score in members})
            case "set":
                redis.sadd(key, *saved["value"])
            case "hash":
                redis.hset(key, mapping={name: move_times(value, age) for name, value in saved["value"].items()})
            case "stream":
                _restore_stream(redis, key, saved, age)
        if saved["ttl"]:
            redis.expire(key, saved["ttl"])


def move_times(text, seconds):
    """Add `seconds` to the epoch times of the plans and sampled requests in a JSON text."""
    return _TIME_FIELD.sub(lambda found: f"{found[1]}{float(found[2]) + seconds}", text)


def _moved_score(score, seconds):
    """A score is a time in milliseconds, a time in seconds, or no time at all."""
    if score > 1e12:
        return score + seconds * 1000
    if score > 1e9:
        return score + seconds
    return score


def _read(redis, key):
    saved = {"type": redis.type(key), "ttl": ttl if (ttl := redis.ttl(key)) > 0 else None}
    match saved["type"]:
        case "string":
            return saved | {"value": redis.get(key)}
        case "list":
            return saved | {"value": redis.lrange(key, 0, -1)}
        case "zset":
            return saved | {"value": dict(redis.zrange(key, 0, -1, withscores=True))}
        case "set":
            return saved | {"value": sorted(redis.smembers(key))}
        case "hash":
            return saved | {"value": redis.hgetall(key)}
        case "stream":
            groups = redis.xinfo_groups(key)
            assert not any(group["pending"] for group in groups), f"{key} has pending entries"
            read_up_to = {group["name"]: group["last-delivered-id"] for group in groups}
            return saved | {"value": dict(redis.xrange(key)), "groups": read_up_to}
    raise NotImplementedError(f"{key} is a {saved['type']}")


def _restore_stream(redis, key, saved, age):
    def moved(entry_id):
        milliseconds, sequence = map(int, entry_id.split("-"))
        return f"{milliseconds and milliseconds + age * 1000}-{sequence}"

    for entry_id, fields in saved["value"].items():
        redis.xadd(key, {name: move_times(value, age) for name, value in fields.items()}, id=moved(entry_id))
    for group, last_read in saved["groups"].items():
        redis.xgroup_create(key, group, id=moved(last_read), mkstream=True)
