"""Running the commands as Slurm jobs."""
