"""A callback for the transformers Trainer: `Trainer(..., callbacks=[MusterCallback()])`."""

from __future__ import annotations

from typing import Any

from transformers import TrainerCallback

from . import _signals
from ._progress import OpenPhase, heartbeat
from ._stop import should_stop


class MusterCallback(TrainerCallback):
    """Sends heartbeats, and on a stop signal has a checkpoint saved and makes train() return.

    Any checkpoint may take `checkpoint_timeout` seconds. `stopped` tells whether train() was cut
    short; `train(resume_from_checkpoint=True)` goes on from there.
    """

    def __init__(self, checkpoint_timeout: float | None = None) -> None:
        self.stopped = False
        self._checkpoint = OpenPhase("checkpoint", checkpoint_timeout)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        _signals.install()

    def on_substep_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        heartbeat(state.global_step)

    on_prediction_step = on_substep_end

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        heartbeat(state.global_step)
        if should_stop(state.global_step):
            self.stopped = control.should_training_stop = control.should_save = True
            control.should_evaluate = False  # It would come before the checkpoint.
        self._before_saving(control)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.stopped:
            control.should_evaluate = control.should_save = False
        self._before_saving(control)

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._before_saving(control)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._checkpoint.end()

    on_step_begin = on_train_end = on_save

    def _before_saving(self, control: Any) -> None:
        if control.should_save and not control.should_evaluate:
            self._checkpoint.begin()
