"""Lets one process at a time read and move a model's aliases.

MLflow has no compare-and-set, and a tracking server offers no lock. So a process announces itself
in a tag on the registered model, and then reads the tags. Of two that overlap, at least one sees
the other, and withdraws to try again.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from random import SystemRandom

from automl.tracking.store import Store

# The lock is held for three requests. A tag that stays longer than a server may be absent for
# (`remote.PATIENCE_SECONDS`), twice over, was left by a process that was killed.
ABANDONED_SECONDS = 60.0
_MAX_PAUSE_SECONDS = 0.5  # long against one attempt, so that two retries seldom overlap

_PREFIX = "automl.lock."


@contextmanager
def alias_lock(store: Store, name: str, holder: str | None = None) -> Iterator[None]:
    """Hold the lock on the aliases of `name`. A killed `holder` retakes its own without waiting."""
    client, key = store.client, _PREFIX + (holder or uuid.uuid4().hex)
    first_seen: dict[tuple[str, str], float] = {}  # by our clock, since machines' clocks differ
    try:
        while True:
            with store.writing():
                client.set_registered_model_tag(name, key, uuid.uuid4().hex)
                tags = client.get_registered_model(name).tags
                others = [tag for tag in tags if tag.startswith(_PREFIX) and tag != key]
                if not others:
                    break
                client.delete_registered_model_tag(name, key)
                now = time.monotonic()
                for other in others:
                    if now - first_seen.setdefault((other, tags[other]), now) > ABANDONED_SECONDS:
                        client.delete_registered_model_tag(name, other)
            time.sleep(SystemRandom().uniform(0, _MAX_PAUSE_SECONDS))
        yield
    finally:
        with store.writing():
            client.delete_registered_model_tag(name, key)
