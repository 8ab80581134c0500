"""The Lua scripts that lie beside this file."""

from importlib.resources import files

from redis import Redis
from redis.commands.core import Script


def load_script(redis: Redis, name: str) -> Script:
    return redis.register_script(files(__package__).joinpath(f"{name}.lua").read_text(encoding="utf-8"))
