#!/bin/bash
# Two nodes train and a third waits, to take the place of one that is lost:
#   sbatch spare-node.sbatch train.py --resume-from checkpoints/
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:2
#SBATCH --cpus-per-task=4
#SBATCH --no-kill

# Without these flags SLURM itself would end the job when a node or a task is lost.
srun --no-kill --kill-on-bad-exit=0 --wait=0 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  muster --nnodes 2 --max-restarts 3 "$@"
