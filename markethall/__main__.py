"""`python -m markethall`."""

from markethall.cli import main

if __name__ == "__main__":
    main()
