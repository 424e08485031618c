format: 1
axes:
  chip: {device: true, values: [small, large]}
ops:
  sum: {chip: [small, large]}
backends:
  command:
    settings:
      build: [sh, kernel.sh, build, "{lanes}"]
      run: [sh, kernel.sh, run, "{lanes}", "{length}"]
      verdict: {passed: ^correct, wrong: ^mismatch}
      metrics: {latency_ms: 'in (\S+) ms'}
spaces:
  loops:
    ops: [sum]
    params: {lanes: [1, 2, 4, 8]}
    sources: [kernel.sh]
    problems:
      - sizes: {length: 3 * lanes}
      - sizes: {length: 100}
