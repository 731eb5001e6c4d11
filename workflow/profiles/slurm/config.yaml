# beyondtask run --profile profiles/slurm

# ---- Your site. `sinfo -o "%P %G %l"` lists its partitions, GPU types and time limits.
default-resources:
  # slurm_account: my-lab
  slurm_partition: cpu
set-resources:
  train: &gpu_jobs
    slurm_partition: gpu
    # gpu_model: a100
    slurm_extra: "'--signal=TERM@60'"  # time to save a checkpoint before the limit
  features: *gpu_jobs
  probe: *gpu_jobs
  # controller: {slurm_partition: long, runtime: 4320}  # the job that `--detach` submits
  # subsets_finetune: {slurm_partition: large}  # one kind of training; see `--list-rules`
jobs: 100  # queued or running at once

# ---- The rest suits most clusters. Time, memory and the GPU come from each job's spec.
executor: beyondtask-slurm
retries: 3  # a job that was stopped after making progress uses none
keep-going: true
show-failed-logs: true
latency-wait: 60
local-cores: 2
scheduler: greedy
