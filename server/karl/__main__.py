"""`python -m karl` is the `karl` command."""

from karl.cli import main

if __name__ == "__main__":
    main()
