# yaml-language-server: $schema=../schema.json
# The main loops of CK, as far as they decide which K reaches which code.
#
# With n K tiles, a pipeline runs its hot loop when n exceeds its prefetch stages, and ends in the
# tail tails[n mod period]. A period of 0 means the number of stages, and 0 stages means that
# the tile decides. `short` gives the tails for an n that needs no hot loop, where they differ.
format: 1

tables:
  pipelines:
    # Classic CK: include/ck/tensor_operation/gpu/block/blockwise_gemm_pipeline_xdlops_v*.hpp at 8e22e1ae.
    v1: {stages: 1, period: 1, tails: [Full], short: {}, schedulers: [intrawave, interwave]}
    v2:
      stages: 0
      period: 0
      tails: &by_remainder [Full, One, Two, Three, Four, Five, Six, Seven]
      short: {}
      schedulers: [intrawave, interwave]
    v3: {stages: 2, period: 1, tails: [Full], short: {}, schedulers: [intrawave]}
    v4: {stages: 4, period: 2, tails: [Even, Odd], short: {}, schedulers: [intrawave]}
    v5: {stages: 3, period: 2, tails: [Even, Odd], short: {}, schedulers: [intrawave]}
    # CK Tile: include/ck_tile/ops/gemm/pipeline/, at the commits given.
    mem: {stages: 0, period: 0, tails: *by_remainder, short: {}, schedulers: [intrawave, interwave]}  # ea4206f1
    compv3: {stages: 2, period: 1, tails: [Full], short: {1: Odd, 2: Even}, schedulers: [intrawave]}  # 6bb57c2c
    compv4: {stages: 2, period: 2, tails: [Two, Three], short: {1: none}, schedulers: [intrawave]}  # 5dc21c55
    comp_async: {stages: 2, period: 2, tails: [Two, Three], short: {1: One}, schedulers: [intrawave]}  # cd88a70d
    preshufflev2: {stages: 2, period: 2, tails: [Even, Odd], short: {}, schedulers: [default]}

define:
  # A pipeline that a config names and this table lacks is treated like v4, which tries both parities.
  main_loop: pipelines[pipeline if pipeline in pipelines else 'v4']
  # Enough stages to keep 32 KiB in flight on a compute unit.
  stages_by_tile: >-
    min(8, max(2, ceil(32768 // max(1, 4 * gfx.wave_size // block_threads)
    / ((tile_m + tile_n) * tile_k * dtype.bytes))))
  prefetch_stages: main_loop.stages if main_loop.stages > 0 else stages_by_tile
  runs_hot_loop: k_tiles > prefetch_stages
  # `none` stands for an n that the pipeline has no code for.
  tail_case: >-
    main_loop.short[k_tiles] if k_tiles in main_loop.short else
    main_loop.tails[k_tiles % (main_loop.period if main_loop.period > 0 else prefetch_stages)]
