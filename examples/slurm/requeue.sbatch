#!/bin/bash
# A run that outlasts the time limit. Five minutes before it, SLURM sends SIGUSR1, and
# muster.should_stop(step) turns true on the same step in every worker. Once all have saved and
# exited with 0, muster puts the job back in the queue:
#   sbatch requeue.sbatch train.py --resume-from checkpoints/
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:2
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" muster --requeue --max-restarts 3 "$@"
