import gc
import sys


def run() -> None:
    """The `shunter` command. Ctrl-C is quiet even while the commands are being imported."""
    try:
        # Imports make many objects that last, and no garbage. Collections would go through them again and again.
        gc.disable()
        from shunter.cli.app import main

        gc.freeze()
        gc.enable()
        main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    run()
