"""`shunter worker`, but certain requests crash it, hang it or make it pause, as a fault in native code would."""

import os
import signal
import time

from shunter.cli.app import main
from shunter.layers.read import ReadLayer

CRASH, HANG, TERMINATE = "crash the worker", "hang the worker", "send the worker SIGTERM"


def _faulty(read):
    def read_faultily(self, states, options):
        texts = [state.text for state in states]
        if CRASH in texts:
            os.kill(os.getpid(), signal.SIGKILL)
        if HANG in texts:
            time.sleep(3600)
        if TERMINATE in texts:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(1)
        return read(self, states, options)

    return read_faultily


if __name__ == "__main__":
    ReadLayer.run = _faulty(ReadLayer.run)
    main()
