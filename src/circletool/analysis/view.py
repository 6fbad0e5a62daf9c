"""Showing a model in Netron."""

import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from circletool.errors import InputError
from circletool.extras import require
from circletool.model import Model

_LOOPBACK = "127.0.0.1"


@contextmanager
def served(model: Model, name: str = "model", port: int = 0) -> Iterator[str]:
    """Serve the model in Netron on localhost for the duration of the block, and yield the URL."""
    netron = require("netron", "view")
    # Netron would announce itself through the root logger.
    logging.getLogger("netron").setLevel(logging.WARNING)
    # Netron serves the whole of the model's folder, and puts the file's name into its page unescaped.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:100] or 'model'}.{model.format}")
        model.save(path)
        try:
            address = netron.start(str(path), address=(_LOOPBACK, port), browse=False)
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}") from error
        try:
            yield f"http://{_LOOPBACK}:{address[1]}"
        finally:
            netron.stop(address)
