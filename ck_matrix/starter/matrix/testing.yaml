# yaml-language-server: $schema=schema.json
# How the cells are built and run.
format: 1

backends:
  command:
    settings:
      # Put your compiler and your test program here. A run passes with exit status 0, and is wrong with 1.
      build: ["{python}", kernels/generate.py, "{op}", "{lanes}", "{unroll}", "{out}/kernel.py"]
      run: ["{python}", kernels/verify.py, "{op}", "{dtype.bytes}", "{length}", "{out}/kernel.py"]

spaces:
  reductions:
    ops: [sum, dot]
    params:
      lanes: [1, 2, 4, 8]
      unroll: [1, 2, 4]
    rules: [fits-register]
    sources: [kernels/generate.py, kernels/verify.py]
    problems:
      - sizes: {length: 3 * lanes * unroll}
      - sizes: {length: 3 * lanes * unroll + 1}  # leaves a tail

rules:
  fits-register:
    require: lanes * dtype.bytes <= 32
    reason: The lanes must fit one 32-byte register.
