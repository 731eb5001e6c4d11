# What `beyondtask run` uses unless it is given another profile. Flags override these.
__use_yte__: true
__definitions__:
  - import os, subprocess
  - |
    def gpus():
        if "CUDA_VISIBLE_DEVICES" in os.environ:
            return len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))
        listed = subprocess.getoutput("nvidia-smi -L").splitlines()
        return sum(line.startswith("GPU ") for line in listed) or 1

cores: all
resources:
  gpu: ?gpus()  # one job for each card
  mem_mb: ?os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 10**6
scheduler: greedy
keep-going: true
quiet: [host, reason]
