# yaml-language-server: $schema=../schema.json
# The GEMM kernels of CK's dispatcher. They are the tile engine's, less those that its generator leaves out.
# The back end's flags are in build.yaml.
format: 1

rules:
  dispatcher-has-gpu:
    require: gfx not in wmma_gpus
    reason: CK's dispatcher does not build GEMM for gfx1201.
  dispatcher-stores-correctly:
    when: epilogue == 'cshuffle'
    require: not odd_wide_repeat
    reason: The generator leaves out the tiles on which the cshuffle epilogue gives wrong numbers.
  dispatcher-keeps-n-in-order:
    require: not permute_n
    reason: The dispatcher has no pipeline that permutes N.

# The dispatcher's generator is given no k_block_per_cu.
spaces:
  ck-dispatcher-plain:
    extends: ck-tiles
    backend: ck-dispatcher
    ops: [gemm_universal, grouped_gemm]
    without: &not_given {params: [k_block_per_cu]}
    rules: &dispatcher_rules [dispatcher-has-gpu, dispatcher-stores-correctly, dispatcher-keeps-n-in-order]

  ck-dispatcher-preshuffle:
    extends: ck-preshuffle
    backend: ck-dispatcher
    ops: [gemm_preshuffle]
    params:
      permute_n: {values: [false], default: false}
    without: *not_given
    rules: *dispatcher_rules

  ck-dispatcher-streamk:
    extends: ck-streamk
    backend: ck-dispatcher
    ops: [streamk_gemm]
    without: *not_given
    rules: [dispatcher-has-gpu, dispatcher-stores-correctly, dispatcher-keeps-n-in-order, cshuffle-only]

  ck-dispatcher-multi-d:
    extends: ck-never-persistent
    backend: ck-dispatcher
    ops: [gemm_multi_d]
    without: *not_given
    rules: *dispatcher_rules

  ck-dispatcher-multi-abd:
    extends: ck-dispatcher-multi-d
    ops: [gemm_multi_abd]
    params:
      epilogue: [cshuffle]  # its generator uses this one, whichever is asked for
    rules: [cshuffle-only]

known_gaps:
  dispatcher-on-gfx1201:
    backend: ck-dispatcher
    cells: {op: [gemm_universal, grouped_gemm, gemm_multi_abd, gemm_streamk], gfx: gfx1201}
    reason: CK's dispatcher does not build GEMM for gfx1201.
