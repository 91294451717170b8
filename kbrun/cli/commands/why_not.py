"""`kbrun why-not`."""

from kbrun.cli.asking import question_command

command = question_command("why_not", "Say why there was no trip, and where it came closest.")
