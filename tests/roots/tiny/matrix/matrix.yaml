# A root with other axes and no device. Its "kernels" are a shell script.
format: 1

axes:
  precision:
    values:
      single: {bits: 32}
      double: {bits: 64}
      half: {bits: 16}
  order:
    values: [forward, backward]

ops:
  sum:
    precision: [single, double, half]
    order: [forward, backward]
    notes: [1]
  scan:
    precision: [single, double]
    order: [forward]
  norm:
    precision: [single]

notes:
  1:
    text: Half precision overflows.
    unsupported: {precision: half}

backends:
  command:
    settings:
      build: [sh, kernel.sh, build, "{out}", "{id}"]
      run: [sh, kernel.sh, run, "{out}", "{id}", "{length}"]
      reuse: true
      verdict: {passed: ^correct$, wrong: ^mismatch, refused: ^unsupported}
      metrics: {latency_ms: '^took (\S+) ms'}
rules:
  fits-register:
    require: lanes * precision.bits <= 256
    reason: The lanes must fit one register.
  unroll-needs-lanes:
    when: unroll > 1
    require: lanes > 1
    reason: Scalar code is not unrolled.

spaces:
  loops:
    ops: [sum, scan, norm]
    params:
      lanes: [1, 2, 4, 8]
      unroll: [1, 2, 4]
      fused: {values: [false, true], default: false}
    rules: [fits-register, unroll-needs-lanes]
    sources: [kernel.sh]
    problems:
      - sizes: {length: 3 * lanes * unroll}
