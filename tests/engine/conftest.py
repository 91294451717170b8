import numpy as np
import pytest

import kbrun
from kbrun.records.record import Channel, Record


@pytest.fixture(scope="session")
def knowledge(tmp_path_factory):
    """A knowledge base from its rule text: `knowledge(operator, self=…, idss=…)`."""

    def make(operator, manifest="", **trees):
        folder = tmp_path_factory.mktemp("kb")
        manifest = f"format = 1\n{manifest}\n[sources]\n"
        for source, text in {"operator": operator, **trees}.items():
            (folder / f"{source}.kbr").write_text(text, encoding="utf-8")
            manifest += f'{source} = "{source}.kbr"\n'
        (folder / "kb.toml").write_text(manifest, encoding="utf-8")
        return kbrun.load(folder)

    return make


@pytest.fixture(scope="session")
def event():
    """A record at 100 frames/s. Each channel is a value, or {from this time: value}."""

    def make(channels, until=1.0, without=(0, 0)):
        time = np.arange(round(until * 100) + 1) / 100
        time = time[(time <= without[0]) | (time >= without[1])]
        made = {}
        for name, steps in channels.items():
            values = np.zeros(len(time))
            for start, value in (steps if isinstance(steps, dict) else {0: steps}).items():
                values[time >= start] = value
            made[name] = Channel(values)
        return Record("event", time, made)

    return make
