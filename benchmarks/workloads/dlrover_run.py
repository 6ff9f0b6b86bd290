"""dlrover-run. Its version 0.6 leaves out an argument that torch has come to need."""

import functools

from dlrover.trainer.torch import elastic_run

elastic_run.SubprocessHandler = functools.partial(elastic_run.SubprocessHandler, numa_options=None)
elastic_run.main()
