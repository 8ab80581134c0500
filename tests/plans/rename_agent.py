"""A scripted coding agent for test_rename.py: `python rename_agent.py REPOSITORY FOLDER`.

Each step works in a clone of the repository. Agents share FOLDER, through which each mishap happens only once.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from shunter import Agent, Rework

OLD, NEW = "round_price", "round_money"
TESTS = (sys.executable, "-B", "-m", "unittest", "-q")


def git(folder, *arguments, text=None):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=folder, input=text, capture_output=True, text=True, check=True).stdout


def first_time(mishap):
    try:
        Path(sys.argv[2], mishap).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def work(job):
    with tempfile.TemporaryDirectory(dir=sys.argv[2]) as clone:
        git(clone, "clone", sys.argv[1], ".")
        for artifacts in job.ancestors.values():
            for patch in artifacts:
                git(clone, "apply", "--index", text=patch.content)
        job.spend(calls=1, tokens=1000)
        job.progress("applied the earlier patches")
        (review if job.step.id == "review" else rename)(job, Path(clone))


def rename(job, clone):
    if first_time("killed"):
        os.kill(os.getpid(), signal.SIGKILL)
    if first_time("slow"):
        while job.elapsed < job.step.timeout * 1.2:
            time.sleep(0.2)
            job.progress("still renaming")
    new = NEW.upper() if job.step.id == "group-2" and not job.rework else NEW
    for file in job.step.files:
        (clone / file).write_text((clone / file).read_text().replace(OLD, new))
    if patch := git(clone, "diff"):
        job.attach("patch", patch)


def review(job, clone):
    if subprocess.run(TESTS, cwd=clone, capture_output=True).returncode:
        wrong = [name for name, patches in job.ancestors.items() if any(NEW.upper() in p.content for p in patches)]
        raise Rework(f"the new name is {NEW}, in lower case", wrong)


if __name__ == "__main__":
    Agent("agents.code", work, lease=1).run()
