format: 1

axes:
  dtype:
    values:
      fp32: {type: float}
      int8: {type: int8_t}
  gfx: {device: true, values: [gfx90a, gfx942]}

ops:
  gemm: {dtype: [fp32, int8], gfx: [gfx90a, gfx942]}

backends:
  command:
    settings:
      # No tuning parameter is in these commands, so one compile can hold many instances.
      build:
        - [hipcc, -x, hip, -std=c++17, -O2, "--offload-arch={gfx}", -gline-tables-only, -save-temps=obj,
           "-I{out}", -MD, -MF, "{out}/gemm.d", kernels/main.hip, -o, "{out}/gemm"]
        - [mv, "{out}/main-hip-amdgcn-amd-amdhsa-{gfx}.s", "{out}/gemm.s"]
      batch:
        file: instances.inc
        line: "INSTANCE({instance}, {dtype.type}, {pipeline}, {tile_m}, {tile_n}, {tile_k})"
        base_mb: 300
        instance_mb: 10
      run: ["{out}/gemm", "{instance}", "{order}", "{m}", "{n}", "{k}"]
      verdict: {passed: ^correct$, wrong: ^mismatch}
      assembly: gemm.s
      depfile: gemm.d
      reuse: true

spaces:
  gemm:
    ops: [gemm]
    sources: [kernels]
    params:
      pipeline: [simple, prefetch]
      tile_m: [16, 32]
      tile_n: [16, 32]
      tile_k: [8, 16]
      order: [rows, columns]  # chosen at run time, so both values share an instance
    problems:
      - sizes: {m: 2 * tile_m + 3, n: tile_n + 5, k: 3 * tile_k + 1}
      - sizes: {m: tile_m, n: tile_n, k: tile_k}
    expect:
      packed-products:
        when: dtype == 'int8'
        contains: v_dot4
        reason: Four 8-bit products take one instruction.
      no-packed-products:
        when: dtype == 'fp32'
        lacks: v_dot4
        reason: That instruction has no form for floats.

code_paths:
  prefetch: {files: [kernels/gemm/prefetch_pipeline.hpp], when: pipeline == 'prefetch'}
