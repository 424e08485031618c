# yaml-language-server: $schema=../schema.json
# The spaces of the GEMM family.
format: 1

define:
  triton_short_k: triton_short
  triton_large: max(block_m, block_n) > 128
  triton_k_pieces: 1
  triton_tiles_down: 3
  triton_least_n: 0

rules:
  triton-stages-need-vectors:
    when: padding == 'element'
    require: num_stages == 1
    reason: Triton seldom pipelines loads of single elements, so more stages would give the same binary.
  triton-large-tiles-are-plain:
    when: triton_large
    require: >-
      min(block_m, block_n) == 128 and block_k * dtype.bytes == 128 and num_warps == 8 and num_stages > 1
      and group_m > 1 and padding == 'none' and k_splits == 1 and schedule == 'tiled'
      and gfx.vgprs >= 512 and triton_mma_type == dtype.a
    reason: A side of 256 is for large aligned problems, and leaves no registers for anything else.
  triton-d-tiles-compile:
    when: schedule == 'persistent' and num_stages == 1
    require: min(block_m, block_n) < 128
    reason: Triton 3.6 takes the loads of D for those of a main loop, and fails an assertion.
  triton-scale-blocks-hold-tiles:
    when: scale_width > 1
    require: 2 * block_n >= scale_width
    reason: Wide scale blocks are meant for wide tiles.
  triton-scaled-instruction-is-filled:
    when: gfx.scaled_mma
    require: block_k * mma_size >= 2048
    reason: With less of K in a step, Triton drops the scaled instruction and decodes in software.

spaces:
  triton_gemm:
    extends: triton_matrix_units
    params:
      block_m: [32, 64, 128]
      block_n: [32, 64, 128]
      block_k: [32, 64, 128]
      padding: [none, vector, element]
      schedule: [tiled, persistent]
    rules: [triton-stages-need-vectors]
    problems:
      # Several tiles each way, and more K steps than the pipeline has stages. `programs` makes a
      # persistent program take several tiles, and a stream-K program share them.
      - sizes:
          m: triton_tiles_down * block_m - triton_short
          n: max(2 * block_n, triton_least_n) - triton_short
          k: (num_stages + 2) * triton_k_pieces * block_k - triton_short_k
          programs: 4
        case: {loop: "'steady'"}
      # Targets share this one, so their times can be compared.
      - sizes: {m: 256 if triton_large else 128, n: 256 if triton_large else 128, k: 256}
        case: {loop: "'common'"}
      # The pipeline's prologue and epilogue meet, or overlap, when K is short.
      - sizes: {m: block_m, n: block_n, k: steps * block_k}
        search: {steps: {min: 1, max: 4}}
        when: steps <= num_stages
        case: {loop: "'one step' if steps == 1 else 'fills the pipeline' if steps == num_stages else 'short'"}
      - sizes: {m: 16, n: 16, k: triton_short_k}
        when: padding == 'vector'
        case: {loop: "'part of a step'"}
      - sizes: {m: 1, n: 1, k: 1}
        when: padding == 'element'
        case: {loop: "'part of a step'"}

  triton_gemm_universal:
    extends: triton_gemm
    ops: [gemm_universal]
    sources: [kernels/gemm_universal.py]
    settings: {kernel: "kernels/gemm_universal.py:trial"}
    params:
      block_m: [32, 64, 128, 256]
      block_n: [32, 64, 128, 256]
      k_splits: [1, 2]
      group_m: [1, 4]
    define:
      # The rule on large tiles leaves a lane nothing else to hold, so it may hold twice as much of them.
      triton_accumulators: block_m * block_n / triton_threads / (2 if triton_large else 1)
      triton_loads: triton_step_elements / triton_threads / (2 if triton_large else 1)
      triton_k_pieces: k_splits
      # One whole group of tile rows, and part of another.
      triton_tiles_down: group_m + 2
    rules: [triton-large-tiles-are-plain]

  triton_gemm_multi_d:
    extends: triton_gemm
    ops: [gemm_multi_d]
    sources: [kernels/gemm_multi_d.py]
    settings: {kernel: "kernels/gemm_multi_d.py:trial"}
    params:
      combine: [add, multiply]
    rules: [triton-d-tiles-compile]

  triton_gemm_multi_abd:
    extends: triton_gemm
    ops: [gemm_multi_abd]
    sources: [kernels/gemm_multi_abd.py]
    settings: {kernel: "kernels/gemm_multi_abd.py:trial"}
    define:
      # Twice the loads, but each pair becomes one tile before the product.
      triton_step_elements: 2 * (block_m + block_n) * block_k
      triton_most_loads: 24 if padding == 'element' else 64
    rules: [triton-d-tiles-compile]

  triton_gemm_preshuffle:
    extends: triton_gemm
    ops: [gemm_preshuffle]
    sources: [kernels/gemm_preshuffle.py]
    settings: {kernel: "kernels/gemm_preshuffle.py:trial"}

  triton_batched_gemm:
    extends: triton_gemm
    ops: [batched_gemm]
    sources: [kernels/batched_gemm.py]
    settings: {kernel: "kernels/batched_gemm.py:trial"}

  triton_batched_contraction:
    extends: triton_gemm
    ops: [batched_contraction]
    sources: [kernels/batched_contraction.py]
    settings: {kernel: "kernels/batched_contraction.py:trial"}
    params:
      padding: [none, vector]

  triton_streamk_gemm:
    extends: triton_gemm
    ops: [streamk_gemm]
    sources: [kernels/streamk_gemm.py]
    settings: {kernel: "kernels/streamk_gemm.py:trial"}
    without: {params: [schedule]}
    params:
      fix_up: [atomic, reduction]

  triton_rowcolquant:
    extends: triton_gemm
    ops: [gemm_rowcolquant]
    sources: [kernels/output_scale_gemm.py]
    settings: {kernel: "kernels/output_scale_gemm.py:rowcolquant"}

  triton_tensor_quant:
    extends: triton_gemm
    ops: [gemm_tensor_quant]
    sources: [kernels/output_scale_gemm.py]
    settings: {kernel: "kernels/output_scale_gemm.py:tensor_quant"}

  triton_block_scale:
    extends: triton_gemm
    sources: [kernels/block_scale_gemm.py]
    params:
      # Three steps of 64 reach a second group of scales.
      block_k: [64, 128]
    define:
      # Each step's product is held beside the total until it is scaled.
      triton_accumulators: 2 * block_m * block_n / triton_threads

  triton_aquant:
    extends: triton_block_scale
    ops: [gemm_aquant]
    settings: {kernel: "kernels/block_scale_gemm.py:aquant"}

  triton_bquant:
    extends: triton_block_scale
    ops: [gemm_bquant]
    settings: {kernel: "kernels/block_scale_gemm.py:bquant"}

  triton_abquant:
    extends: triton_block_scale
    ops: [gemm_abquant]
    settings: {kernel: "kernels/block_scale_gemm.py:abquant"}
    params:
      scale_width: [1, 128]
    define:
      triton_least_n: scale_width + block_n
    rules: [triton-scale-blocks-hold-tiles]

  triton_grouped_gemm:
    extends: triton_gemm
    ops: [grouped_gemm]
    sources: [kernels/grouped_gemm.py]
    settings: {kernel: "kernels/grouped_gemm.py:trial"}

  triton_grouped_rowcolquant:
    extends: triton_gemm
    ops: [grouped_gemm_rowcolquant]
    sources: [kernels/grouped_gemm_quant.py]
    settings: {kernel: "kernels/grouped_gemm_quant.py:rowcolquant"}

  triton_grouped_tensorquant:
    extends: triton_gemm
    ops: [grouped_gemm_tensorquant]
    sources: [kernels/grouped_gemm_quant.py]
    settings: {kernel: "kernels/grouped_gemm_quant.py:tensorquant"}

  triton_mx_gemm:
    extends: triton_gemm
    ops: [mx_gemm]
    sources: [kernels/mx_gemm.py]
    settings: {kernel: "kernels/mx_gemm.py:trial"}
    params:
      block_k: [64, 128]
      padding: [none, vector]
    define:
      # Microscaling formats are OCP's on every GPU, and K is a whole number of scale blocks.
      triton_fp8: "'ocp'"
      triton_short_k: 2 * triton_short
      triton_mma_type: "'scaled' if gfx.scaled_mma else 'bf16'"
      triton_most_loads: 64 if gfx.scaled_mma else 32
    derive:
      scaled_mma: gfx.scaled_mma
    rules: [triton-scaled-instruction-is-filled]
    expect:
      native-microscaling:
        when: gfx.scaled_mma
        contains: 'v_mfma_scale_f32_\w+_f8f6f4'
        lacks: 'v_mfma_f32_[0-9x]+_?b?f16'
        reason: This GPU applies the scales in its matrix instruction.
