import sys


def run() -> None:
    """The `shunter` command. Ctrl-C is quiet even while the commands are being imported."""
    try:
        from shunter.cli.app import main

        main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    run()
