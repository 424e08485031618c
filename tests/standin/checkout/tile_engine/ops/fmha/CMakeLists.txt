add_custom_target(benchmark_fmha
    COMMAND ${Python3_EXECUTABLE} fmha_benchmark.py configs/fwd_ci.json --arch ${SUPPORTED_GPU_TARGETS}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
