# Outcomes of Liger-Kernel's tests (linkedin/Liger-Kernel ead96b61, BSD 2-Clause), for benchmarks/faults.py.
# docs/benchmarks.md says how they were recorded. No code of that project is here.
format: 1
backends:
  pytest:
    suite: {ops: file, axes: [dtype]}
