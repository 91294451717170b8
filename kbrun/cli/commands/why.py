"""`kbrun why`."""

from kbrun.cli.asking import question_command

command = question_command("why", "Say why an event was tripped, blocked or left alone.")
