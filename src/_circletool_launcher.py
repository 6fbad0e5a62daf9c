"""The console script. It lies outside the package, so that Ctrl-C gives no traceback while that is imported."""


def main() -> None:
    try:
        from circletool import cli

        cli.main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
