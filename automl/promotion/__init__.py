"""Why a new version does or does not replace the champion. Start at `decision.judge`."""
