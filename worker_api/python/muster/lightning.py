"""A callback for Lightning: `Trainer(callbacks=[MusterCallback()])`."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

from . import _signals
from ._progress import OpenPhase, heartbeat
from ._stop import should_stop

# Lightning comes under two names, and each one's Trainer accepts only its own Callback.
if not TYPE_CHECKING and "pytorch_lightning" in sys.modules and "lightning" not in sys.modules:
    from pytorch_lightning import Callback
else:
    try:
        from lightning.pytorch import Callback
    except ModuleNotFoundError:
        from pytorch_lightning import Callback


class MusterCallback(Callback):
    """Sends heartbeats, and on a stop signal saves a checkpoint and makes fit() return.

    The checkpoint goes to `path`, by default stopped.ckpt in the trainer's default_root_dir. Any
    checkpoint may take `checkpoint_timeout` seconds. `stopped` tells whether fit() was cut short.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, checkpoint_timeout: float | None = None
    ) -> None:
        self.path = path
        self.stopped = False
        self._checkpoint = OpenPhase("checkpoint", checkpoint_timeout)
        self._step = 0
        self._validation_limit: float | None = None

    def on_fit_start(self, trainer: Any, module: Any) -> None:
        _signals.install()  # Before Lightning does, so that its teardown restores ours.

    def on_sanity_check_start(self, trainer: Any, module: Any) -> None:
        _signals.reclaim()

    def on_train_start(self, trainer: Any, module: Any) -> None:
        # Lightning's own SIGTERM handler starts a collective, and ends each rank where it is.
        _signals.reclaim()
        self._step = trainer.global_step

    def on_train_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
        self._beat(trainer)
        # While gradients accumulate the step stands still, and a checkpoint would lose them.
        if trainer.global_step == self._step:
            return
        self._step = trainer.global_step
        if should_stop(self._step):
            self._stop(trainer)

    def on_save_checkpoint(self, *_: Any, **__: Any) -> None:
        self._checkpoint.begin()  # No hook says when it is written, so it lasts until a batch.

    def teardown(self, trainer: Any, *_: Any, **__: Any) -> None:
        self._checkpoint.end()
        if self._validation_limit is not None:
            trainer.limit_val_batches, self._validation_limit = self._validation_limit, None

    def _beat(self, trainer: Any, *_: Any, **__: Any) -> None:
        self._checkpoint.end()
        if not trainer.sanity_checking:  # That is still start-up, and compiling may follow.
            heartbeat(trainer.global_step)

    on_validation_batch_end = on_test_batch_end = on_predict_batch_end = _beat

    def _stop(self, trainer: Any) -> None:
        trainer.save_checkpoint(self.path or os.path.join(trainer.default_root_dir, "stopped.ckpt"))
        self.stopped = trainer.should_stop = True
        # Lightning would first train up to its minimum, and then validate.
        trainer.fit_loop.min_epochs = trainer.fit_loop.epoch_loop.min_steps = None
        self._validation_limit, trainer.limit_val_batches = trainer.limit_val_batches, 0
