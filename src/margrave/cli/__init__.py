"""The command line. Anything slow to import is imported by the command that needs it."""

from margrave.cli.commands import main as main
