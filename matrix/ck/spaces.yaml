# yaml-language-server: $schema=../schema.json
# The instances of the CK tile engine. The lists are those of each op's default_config.json, unless a
# comment says that they are borrowed. A `default` is the value that CK assumes when a config is silent.
format: 1

spaces:
  ck-tiles:
    backend: ck
    params:
      tile_m: {min: 64, max: 256, step: 64}
      tile_n: {min: 64, max: 256, step: 64}
      tile_k: {min: 64, max: 256, step: 64}
      warp_m: [1, 2, 4]
      warp_n: [1, 2, 4]
      warp_k: [1]
      warp_tile_m: [4, 16, 32]
      warp_tile_n: [16, 32, 64]
      warp_tile_k: [8, 16, 32, 64, 128]
      pipeline: [compv3, compv4, mem]
      scheduler: [intrawave, interwave]
      epilogue: [cshuffle, default]
      pad_m: {values: [false], default: false}
      pad_n: {values: [false], default: false}
      pad_k: {values: [false], default: false}
      persistent: {values: [false, true], default: false}
      k_block_per_cu: {values: [1], default: 1}
      permute_n: {values: [false], default: false}
    rules:
      - warps-divide-tile
      - permuted-n-in-pairs
      - warp-shape
      - tile-fits-lds
      - warp-tile-shape
      - a-loads
      - b-loads
      - c-stores
      - compute-is-intrawave
      - op-has-pipeline
    define:
      # A padded size falls short of whole tiles by one 16-byte load, which keeps rows aligned.
      m_short_by: min(wide_load, tile_m / 2) if pad_m else 0
      n_short_by: min(wide_load, tile_n / 2) if pad_n else 0
      k_short_by: min(wide_load, tile_k / 2) if pad_k else 0
      k_unit: 1
      # The general builder gains pipelines over time, so only those of other ops are ruled out.
      has_pipeline: pipeline not in ('preshufflev2', 'comp_async')
    problems:
      - search: {k_tiles: {min: 1, max: 16}}
        when: tail_case != 'none' and k_tiles * tile_k % k_unit == 0
        case: {hot_loop: runs_hot_loop, tail: tail_case}
        sizes:
          m: 3 * tile_m - m_short_by
          n: 2 * tile_n - n_short_by
          k: k_tiles * tile_k - k_short_by
      # One size worth timing. Every default tile divides 768, so the targets of a cell can be compared.
      - sizes:
          m: ceil(1536 / tile_m) * tile_m - m_short_by
          n: ceil(1536 / tile_n) * tile_n - n_short_by
          k: ceil(1536 / tile_k) * tile_k - k_short_by

  ck-plain:
    extends: ck-tiles
    # No default config is known for grouped_gemm: it borrows these tiles, and its CI config has these traits.
    ops: [grouped_gemm]

  ck-never-persistent:
    extends: ck-tiles
    ops: [gemm_multi_d, gemm_multi_abd, batched_contraction]
    params:
      # Their configs list true as well, but their builders then write the same kernel under another name.
      persistent: {values: [false], default: false}
    rules: [not-persistent]

  ck-universal:
    extends: ck-tiles
    ops: [gemm_universal]
    params:
      k_block_per_cu: {values: [2], default: 1}

  ck-batched:
    extends: ck-tiles  # borrowed tiles; the traits are those of its CI config
    ops: [batched_gemm]
    without: {params: [persistent]}

  ck-preshuffle:
    extends: ck-tiles  # borrowed tiles; the traits are those of its CI config
    ops: [gemm_preshuffle]
    params:
      pipeline: [preshufflev2]
      scheduler: [default]
      permute_n: {values: [true], default: false}
    rules: [preshuffled-loads]
    define:
      has_pipeline: pipeline == 'preshufflev2'

  ck-streamk:
    extends: ck-tiles
    ops: [streamk_gemm]
    params:
      pipeline: [compv3]
      scheduler: [intrawave]
      epilogue: [cshuffle]
      reduction_strategy: [atomic, linear, tree]
    without: {rules: [compute-is-intrawave]}
    rules: [streamk-scheduler]
    define: {lds_copies: 1, loads_through_lds: true}  # its builder judges every tile as compv3

  ck-mx:
    extends: ck-tiles
    ops: [mx_gemm]
    params:
      warp_tile_m: [16]
      warp_tile_n: [16]
      warp_tile_k: [128]
      pipeline: [comp_async]
      scheduler: [intrawave]
      epilogue: [cshuffle]
    without: {rules: [warp-tile-shape]}
    rules: [mx-needs-gfx950, mx-instruction, async-traits]
    define:
      has_pipeline: pipeline == 'comp_async'
      # The packed scales need M and N in multiples of 32, and K in multiples of 256.
      m_short_by: 32 if pad_m else 0
      n_short_by: 32 if pad_n else 0
      k_short_by: 0
      k_unit: 256

  ck-tensor-quant:
    extends: ck-tiles
    ops: [gemm_tensor_quant]
    params:
      warp_m: [1]
      warp_n: [4]
      warp_tile_m: [16]
      warp_tile_n: [16]
      warp_tile_k: [32, 64]
      pipeline: [compv3]
      scheduler: [intrawave]
      epilogue: [cshuffle]
      pad_k: {values: [true], default: false}
      persistent: {values: [false], default: false}
    rules: [cshuffle-only, not-persistent]
    define: &quantised
      checks_warp_tile: gfx not in wmma_gpus  # as in CK
      has_pipeline: pipeline == 'compv3'

  ck-quant:
    extends: ck-tiles
    params:
      pipeline: [compv3]
      scheduler: [intrawave]
    without: {params: [persistent]}
    rules: [quant-warp-tile]
    define: *quantised

  ck-rowcolquant:
    extends: ck-quant
    ops: [gemm_rowcolquant]
    params:
      epilogue: [cshuffle]
    rules: [compv3-intrawave-only, cshuffle-only]

  ck-grouped-quant:
    extends: ck-rowcolquant
    ops: [grouped_gemm_rowcolquant, grouped_gemm_tensorquant]
    params:
      persistent: {values: [false], default: false}

  ck-block-scaled:
    extends: ck-quant
    params:
      group_size_k: {values: [128], default: 128}
    rules: [whole-groups]
    define:
      k_short_by: group_size_k if pad_k and tile_k > group_size_k else 0  # K holds whole groups

  ck-aquant:
    extends: ck-block-scaled
    ops: [gemm_aquant]
    params:
      warp_tile_m: [16, 32]
      warp_tile_n: [16, 32]
      pipeline: [compv3, mem]
      scheduler: [intrawave, interwave]
      a_preshuffle_quant: {values: [false, true], default: false}
    rules: [no-interwave, mem-reads-plain-scales]
    define:
      has_pipeline: pipeline in ('compv3', 'mem')

  ck-bquant:
    extends: ck-block-scaled
    ops: [gemm_bquant]
    params:
      b_preshuffle_quant: {values: [false, true], default: false}
    rules: [compv3-intrawave-only, preshuffled-scales-need-column-b]

  ck-abquant:
    extends: ck-bquant
    ops: [gemm_abquant]
    params:
      a_preshuffle_quant: {values: [false], default: false}
      group_size_n: {values: [1, 128], default: 1}
    define:
      # N holds whole groups.
      n_short_by: max(group_size_n, wide_load) if pad_n and tile_n > max(group_size_n, wide_load) else 0

  # These engines choose their own instances, so a cell is one target.
  ck-own-driver:
    backend: ck
    ops: [multi_reduce2d, fmha]
    rules: [fmha-has-dtype]
    build_timeout: 7200  # fmha compiles a whole sweep in one build
