#!/bin/bash
# One task for each GPU, for sites that bind CPUs and GPUs to tasks. Each task runs one worker:
#   sbatch task-per-gpu.sbatch train.py --epochs 3
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gres=gpu:2
#SBATCH --cpus-per-task=2

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" muster "$@"
