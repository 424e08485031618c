# yaml-language-server: $schema=../schema.json
format: 1

rules:
  triton-lanes-have-elements:
    require: 1 <= block_m * block_n / triton_threads <= 32
    reason: A lane keeps two sums for each of its elements. It needs one element, and more than 32 would spill.

spaces:
  triton_multi_reduce2d:
    extends: triton_base
    ops: [multi_reduce2d]
    sources: [kernels/multi_reduce2d.py]
    settings: {kernel: "kernels/multi_reduce2d.py:trial"}
    params:
      block_m: [32, 64, 128]
      block_n: [32, 64, 128, 256]
      num_warps: [1, 2, 4, 8]
      padding: [none, vector, element]
      # One is the threadwise form, and more the multi-block form.
      blocks_per_row: [1, 2, 4]
    rules: [triton-lanes-have-elements]
    problems:
      - sizes: {m: 2 * block_m - triton_short, slices: 3, n: (blocks_per_row + 1) * block_n - triton_short}
        case: {loop: "'steady'"}
      - sizes: {m: 256, slices: 2, n: 256}
        case: {loop: "'common'"}
      - sizes: {m: block_m, slices: 1, n: block_n}
        case: {loop: "'one step'"}
      - sizes: {m: 1, slices: 1, n: 1}
        when: padding == 'element'
        case: {loop: "'part of a step'"}
    expect:
      atomics:
        when: blocks_per_row > 1
        contains: '(buffer|global)_atomic_add_f32'
        reason: Blocks must combine their sums with the GPU's own atomic addition.
      no-atomics:
        when: blocks_per_row == 1
        lacks: '_atomic_'
        reason: The threadwise form gives the same sums on every run.
