"""The command line: parse, print, exit. Each command is a module that exposes `command`."""
