"""The command: options, progress, messages and exit codes."""
