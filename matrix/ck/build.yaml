# How the `ck` back end builds and runs the targets of a Composable Kernel checkout; see docs/ck.md.
format: 1

backends:
  ck:
    driver: ck
    build_timeout: 1800
    run_timeout: 300
    settings:
      # What CK's root CMake file gives every target of a release build. The driver adds --offload-arch and
      # CK_CMAKE_GPU_TARGET_IDS for each gfx.
      compile:
        flags: [
          -x, hip, -std=c++20, -O3, -DNDEBUG, -pthread, -fbracket-depth=1024, --offload-compress,
          -Wno-undefined-func-template, -Wno-float-equal,
          -mllvm, -amdgpu-early-inline-all=true, -mllvm, -amdgpu-function-calls=false,
          -D__HIP_PLATFORM_AMD__=1, -DCK_USE_XDL, -DCK_TIME_KERNEL=1,
          -DCK_ENABLE_INT8, -DCK_ENABLE_FP16, -DCK_ENABLE_FP32, -DCK_ENABLE_FP64,
          -DCK_ENABLE_BF16, -DCK_ENABLE_FP8, -DCK_ENABLE_BF8,
        ]
        # Each of these is used only if the compiler takes it, as in CK's CMake.
        probed: &probed
          - [-fno-offload-uniform-block]
          - [-mllvm, --lsr-drop-solution=1]
          - [-mllvm, -enable-post-misched=0]
          - [-mllvm, -amdgpu-coerce-illegal-types=1]
        # Any compiler but AMD's goes without these: with both, upstream clang never finishes an instance.
        amd_only: &amd_only
          - [-mllvm, -amdgpu-early-inline-all=true]
          - [-mllvm, -amdgpu-function-calls=false]
        # These choose the fp8 number format, so a gfx that is missing here cannot be built.
        gfx: &gfx_defines
          gfx90a: [-DCK_TILE_USE_WMMA=0, -DCK_USE_FNUZ_FP8]
          gfx942: [-DCK_TILE_USE_WMMA=0, -DCK_USE_FNUZ_FP8, -DCK_USE_GFX94, -DCK_ENABLE_TF32]
          gfx950: [
            -DCK_TILE_USE_WMMA=0, -DCK_USE_OCP_FP8, -DCK_TILE_USE_OCP_FP8, -DCK_USE_GFX94, -DCK_USE_GFX950,
            -DCK_USE_NATIVE_MX_SUPPORT, -DCK_GFX950_SUPPORT, -DCK_ENABLE_TF32,
          ]
          gfx1201: [
            -DCK_TILE_USE_WMMA=1, -DCK_USE_OCP_FP8, -DCK_TILE_USE_OCP_FP8, -DCK_USE_WMMA, -DCK_USE_WMMA_FP8,
            -DCK_GFX12_SUPPORT,
          ]
        include: [tile_engine/include, tile_engine/ops, include, library/include]
        link: [--hip-link, -pthread]

      # For `export` and `drift`.
      cmake:
        options:
          CMAKE_PREFIX_PATH: /opt/rocm
          CMAKE_CXX_COMPILER: /opt/rocm/llvm/bin/clang++
          CMAKE_BUILD_TYPE: Release
          BUILD_CK_TILE_ENGINE: "ON"
          BUILD_DEV: "OFF"
          BUILD_TESTING: "OFF"
          BUILD_CK_DEVICE_INSTANCES: "OFF"
          BUILD_CK_EXAMPLES: "OFF"
          BUILD_CK_TUTORIALS: "OFF"
          BUILD_CK_PROFILER: "OFF"
          # The engines that the matrix has no cells for are switched off.
          POOLING_DATATYPE: ""
          CONTRACTION_MULTI_ABD_DATATYPE: ""
        generic_gfx:
          gfx12-generic: [gfx1201]

      # What holds for an op below unless it says otherwise. {id} is the last part of its directory.
      engine:
        kind: gemm
        variable: "{ID}"
        script: "{id}_instance_builder.py"
        source: "{id}_benchmark_single.cpp"
        gpu_flag: --gpu_target
        kernel_prefix: "{id}_"
        header_prefix: "{id}_single_"
        header_macro: "{ID}_SINGLE_INSTANCE_HPP"
        list_file: "{id}_kernel_list.txt"
        traits: [pipeline, epilogue, scheduler, pad_m, pad_n, pad_k, persistent]
        sizes: {m: m, n: n, k: k}
        arguments: [-warmup=5, -repeat=5]

      # Directories lie under tile_engine/ops. `options` are CMake variables and the builder flags that they become.
      ops:
        gemm_universal:
          directory: gemm/gemm_universal
        gemm_multi_d:
          directory: gemm/gemm_multi_d
          fixed: {persistent: false}
          layout_suffix: r
          options:
            ELEMENTWISE_FUNCTION: [--elementwise_function, mul]
        gemm_preshuffle:
          directory: gemm/gemm_preshuffle
        streamk_gemm:
          directory: gemm_streamk
          gpu_flag: --gpu_targets
          kernel_prefix: ""
          header_macro: GEMM_SINGLE_INSTANCE_HPP
          list_file: gemm_kernel_list.txt
          traits: [pipeline, epilogue, scheduler, reduction_strategy, pad_m, pad_n, pad_k, persistent]
        batched_gemm:
          directory: gemm/batched_gemm
          traits: [pipeline, epilogue, scheduler, pad_m, pad_n, pad_k]
        batched_contraction:
          directory: gemm/batched_contraction
          fixed: {persistent: false}
          sizes: {m: m_dims, n: n_dims, k: k_dims}
          options:
            NUM_DIM_G: [--num_dim_g, 1]
            NUM_DIM_M: [--num_dim_m, 1]
            NUM_DIM_N: [--num_dim_n, 1]
            NUM_DIM_K: [--num_dim_k, 1]
            NUM_D_TENSORS: [--num_d_tensors, 0]
            ELEMENTWISE_FUNCTION: [--elementwise_function, PassThrough]
        gemm_multi_abd:
          directory: gemm/gemm_multi_abd
          fixed: {persistent: false}
          layout_suffix: r
          options:
            NUM_A_TENSORS: [--num_a_tensors, 2]
            NUM_B_TENSORS: [--num_b_tensors, 2]
            NUM_D_TENSORS: [--num_d_tensors, 2]
            A_ELEMENTWISE: [--a_elementwise_function, AddScale]
            B_ELEMENTWISE: [--b_elementwise_function, AddScale]
            CDE_ELEMENTWISE: [--cde_elementwise_function, MultiDAdd]
        grouped_gemm:
          directory: gemm/grouped_gemm
        block_scale_gemm/gemm_aquant:
          directory: gemm/block_scale_gemm/gemm_aquant
          traits: [pipeline, epilogue, scheduler, pad_m, pad_n, pad_k, a_preshuffle_quant]
          hashed_as: {a_preshuffle_quant: persistent}
        block_scale_gemm/gemm_bquant:
          directory: gemm/block_scale_gemm/gemm_bquant
          traits: [pipeline, epilogue, scheduler, pad_m, pad_n, pad_k, b_preshuffle_quant]
          hashed_as: {b_preshuffle_quant: persistent}
        block_scale_gemm/gemm_abquant:
          directory: gemm/block_scale_gemm/gemm_abquant
          traits: [pipeline, epilogue, scheduler, pad_m, pad_n, pad_k, a_preshuffle_quant, b_preshuffle_quant, group_size_n]
          labels: {group_size_n: gsn}
          top_level: [group_size_n]
        block_scale_gemm/gemm_rowcolquant:
          directory: gemm/block_scale_gemm/gemm_rowcolquant
          fixed: {persistent: false}
        block_scale_gemm/gemm_tensor_quant:
          directory: gemm/block_scale_gemm/gemm_tensor_quant
          header_macro: ""
        grouped_gemm_quant/grouped_gemm_rowcolquant:
          directory: gemm/grouped_gemm_quant/grouped_gemm_rowcolquant
          header_prefix: "{id}_"
        grouped_gemm_quant/grouped_gemm_tensorquant:
          directory: gemm/grouped_gemm_quant/grouped_gemm_tensorquant
          header_prefix: "{id}_"
        mx_gemm:
          directory: gemm/mx_gemm

        multi_reduce2d:
          kind: gtest
          directory: reduce
          variable: MULTI_REDUCE
          config: configs/default_multi_reduce_config.json
          variants: [multiops_multiblock, multiops_threadwise]
          include: [test/ck_tile/reduce]
          libraries: [-lgtest_main, -lgtest]
          arguments: []

        fmha:
          kind: dispatcher
          directory: fmha
          variable: ""
          script: fmha_benchmark.py
          config: configs/fwd_ci.json
          arguments: [--problems, "2,8,1024,128", --workers, 1]
          # The driver builds a library inside the tree that it runs from, so it runs from a copy of these.
          copied: [dispatcher, tile_engine/ops/fmha, tile_engine/ops/common]
          include: [include/ck_tile, example/ck_tile/01_fmha]

  # The same GEMM kernels through CK's dispatcher. The spaces are in dispatcher.yaml.
  ck-dispatcher:
    driver: ck-dispatcher
    partial: true
    build_timeout: 1800
    run_timeout: 300
    settings:
      # What CK's Python bridge passes to hipcc, with the language and its standard spelled out.
      compile:
        flags: [
          -x, hip, -std=c++20, -O3, -fPIC, -D__HIP_PLATFORM_AMD__, -Wno-undefined-func-template, -Wno-float-equal,
          -mllvm, -amdgpu-early-inline-all=true, -mllvm, -amdgpu-function-calls=false,
        ]
        probed: *probed
        amd_only: *amd_only
        gfx: *gfx_defines
        include: [dispatcher/include, include, .]
        link: [--hip-link, -shared, -fPIC]
      variants:
        gemm_universal: standard
        gemm_preshuffle: preshuffle
        streamk_gemm: stream_k
        grouped_gemm: grouped
        gemm_multi_d: multi_d
        gemm_multi_abd: multi_abd
      # The largest error allowed, as a share of the largest reference value. This is CK's default.
      tolerance: 0.02
