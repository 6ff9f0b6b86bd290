#!/bin/bash
# One muster on each node, and one worker on each of its GPUs:
#   sbatch train.sbatch train.py --epochs 3
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:2
#SBATCH --cpus-per-task=4

# A node's workers share its task's CPUs. Some releases of srun do not take their count from sbatch.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" muster "$@"
