# yaml-language-server: $schema=../schema.json
format: 1

rules:
  triton-stages-need-words:
    when: num_stages > 1
    require: block_n * head_size * dtype.bytes >= 4 * triton_threads
    reason: Loads of under four bytes to a lane are not pipelined, so more stages would give the same binary.
  triton-queries-fit:
    require: block_m * head_size <= 8192
    reason: The queries stay in registers or LDS all through the loop, and more would not fit.

spaces:
  triton_fmha:
    extends: triton_matrix_units
    ops: [fmha]
    sources: [kernels/fmha.py]
    settings: {kernel: "kernels/fmha.py:trial"}
    params:
      block_m: [32, 64, 128]
      block_n: [32, 64]
      head_size: [32, 64, 128]
      causal: [false, true]
    define:
      # A lane holds its share of the scores and of the output; a step loads keys and values.
      triton_accumulators: block_m * (block_n + head_size) / triton_threads
      triton_step_elements: 2 * block_n * head_size
      # To round the weights to an emulated fp8 takes many registers.
      triton_most_accumulators: (48 if triton_registers >= 512 else 32) / (1 if triton_mma_type == dtype.a else 2)
      triton_most_loads: 32
      # Queries and weights also pass through LDS on their way to the matrix instruction.
      triton_lds_bytes: >-
        (triton_buffers * triton_step_elements + block_m * head_size) * dtype.bytes + 4 * block_m * block_n
    rules: [triton-stages-need-words, triton-queries-fit]
    problems:
      # The second sequence of each batch has half as many keys as the first.
      - sizes:
          batch: 2
          heads: 2
          queries: max(block_m, (num_stages + 1) * block_n) + 7
          keys: (num_stages + 2) * block_n - 5
        case: {loop: "'steady'"}
      # The head's size and the mask are named here so that only like work is compared.
      - sizes: {batch: 1, heads: 1, queries: 256, keys: 256, head_size: head_size, causal: causal}
        case: {loop: "'common'"}
      - sizes: {batch: 2, heads: 1, queries: block_m, keys: num_stages * block_n}
        case: {loop: "'fills the pipeline'"}
      - sizes: {batch: 1, heads: 1, queries: 1, keys: 1}
        case: {loop: "'part of a step'"}
