"""`python -m superclique` is the command."""

from .cli import main

main(prog_name="superclique")
