"""Registers a version, and decides whether it replaces the champion."""
