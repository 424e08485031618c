# yaml-language-server: $schema=../schema.json
format: 1

known_gaps:
  mx-on-gfx942:
    backend: ck
    cells: {op: mx_gemm, gfx: gfx942}
    reason: The table claims gfx942, but CK's CMake and its validator accept gfx950 alone.
  tensor-quant-config:
    backend: ck
    cells: {op: gemm_tensor_quant, gfx: [gfx90a, gfx1201]}
    reason: The default config has one warp shape, which gfx1201 lacks, and only warp tiles that gfx90a lacks.
  fmha-fp8-on-gfx90a:
    backend: ck
    cells: {op: fmha, dtype: fp8, gfx: gfx90a}
    reason: The table claims this cell, but CK's dispatcher has no fp8 attention kernel for gfx90a.

known_failures:
  cshuffle-odd-repeat:
    backend: ck
    when: epilogue == 'cshuffle' and odd_wide_repeat
    status: wrong
    reason: >-
      The cshuffle epilogue gives wrong numbers when a warp repeats a 32-wide tile an odd number of
      times, as in a block tile of 192.
    link: https://github.com/ROCm/rocm-libraries/pull/9686
