"""`python -m jeffreys` is the `jeffreys` command."""

from jeffreys.cli import main

if __name__ == "__main__":
    main()
