# The pins of constraints.txt, for `snakemake --sdm conda`.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - huggingface-hub==2.8.0
      - jinja2==3.1.6
      - matplotlib==3.11.2
      - networkx==3.6.1
      - numpy==2.4.6
      - pandas==3.1.2
      - pillow==13.0.0
      - pooch==1.9.0
      - pot==0.9.7.post1
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - snakemake==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
      - snakemake-executor-plugin-slurm-jobstep==0.6.1
      - tabulate==0.10.0
      - timm==1.0.32
      - torch==2.14.1
      - torchvision==0.29.1
      - tqdm==4.70.2
