# yaml-language-server: $schema=../schema.json
# Which of CK's files belong to which targets. Its umbrella headers make every instance include every pipeline,
# so what a build reads cannot tell. The `pr` tier spends most of its budget where a changed file points.
format: 1

code_paths:
  compv3:
    files: ["**/ck_tile/ops/**/*_pipeline_ag_bg_cr_comp_v3*.hpp"]
    when: pipeline == 'compv3'
  compv4:
    files: ["**/ck_tile/ops/**/*_pipeline_ag_bg_cr_comp_v4*.hpp"]
    when: pipeline == 'compv4'
  mem:
    files: ["**/ck_tile/ops/**/*_pipeline_ag_bg_cr_mem*.hpp"]
    when: pipeline == 'mem'
  comp-async:
    files: ["**/ck_tile/ops/**/*_pipeline_ag_bg_cr_comp_async*.hpp"]
    when: pipeline == 'comp_async'
  preshufflev2:
    files:
      - "**/ck_tile/ops/gemm/pipeline/wp_pipeline_agmem_bgmem_creg_v2.hpp"
      - "**/ck_tile/ops/gemm/pipeline/wp_pipeline_agmem_bgmem_creg_base_policy.hpp"
    when: pipeline == 'preshufflev2'

  cshuffle-epilogue:
    files: ["**/ck_tile/ops/epilogue/cshuffle_epilogue.hpp"]
    when: epilogue == 'cshuffle'
  default-epilogue:
    files: ["**/ck_tile/ops/epilogue/default_2d_epilogue.hpp"]
    when: epilogue == 'default'

  # Every GEMM goes through gemm_kernel.hpp or universal_gemm_kernel.hpp, so those have no entry.
  batched-gemm:
    files: ["**/ck_tile/ops/gemm/kernel/batched_gemm_kernel.hpp"]
    cells: {op: batched_gemm}
  grouped-gemm:
    files: ["**/ck_tile/ops/gemm/kernel/grouped_gemm_kernel.hpp"]
    cells: {op: grouped_gemm}
  multi-d:
    files: ["**/ck_tile/ops/gemm/kernel/gemm_multi_d_kernel.hpp"]
    cells: {op: gemm_multi_d}
  multi-abd:
    files: ["**/ck_tile/ops/gemm/kernel/gemm_multi_abd_kernel.hpp"]
    cells: {op: gemm_multi_abd}
  stream-k:
    files: ["**/ck_tile/ops/gemm/kernel/streamk_gemm/"]
    cells: {op: streamk_gemm}
  mx:
    files: ["**/ck_tile/ops/gemm/kernel/mx_gemm_*.hpp", "**/ck_tile/ops/gemm_mx/"]
    cells: {op: mx_gemm}
  contraction:
    files: ["**/ck_tile/ops/batched_contraction/", "**/ck_tile/ops/batched_contraction.hpp"]
    cells: {op: batched_contraction}
  quantised:
    files: ["**/ck_tile/ops/gemm_quant/", "**/ck_tile/ops/gemm_quant.hpp"]
    cells:
      op: [gemm_aquant, gemm_bquant, gemm_abquant, gemm_rowcolquant, gemm_tensor_quant,
           grouped_gemm_rowcolquant, grouped_gemm_tensorquant]
  reduce:
    files: ["**/ck_tile/ops/reduce/", "**/ck_tile/ops/reduce.hpp"]
    cells: {op: [multi_reduce2d, fmha]}  # attention's softmax uses the block reductions
  fmha:
    files: ["**/ck_tile/ops/fmha/", "**/ck_tile/ops/fmha.hpp"]
    cells: {op: fmha}
  fmha-epilogue:
    files: ["**/ck_tile/ops/epilogue/default_2d_epilogue.hpp"]
    cells: {op: fmha}
