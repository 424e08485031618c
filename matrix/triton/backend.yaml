# yaml-language-server: $schema=../schema.json
# The back end of the bundled kernels. To add a GPU, give it a line under `gfx` here.
format: 1

backends:
  triton:
    default: true
    build_timeout: 120
    run_timeout: 60
    attributes:
      gfx:
        # mma         the family of its matrix instructions
        # widest_mma  the largest M and N that one of them has
        # fp8         its flavour of 8-bit floats, a key of `triton_types`
        # fp8_mma     whether a matrix instruction takes them as they are
        # scaled_mma  whether one takes microscaled operands
        # direct_lds  whether loads go straight to LDS, which takes one more buffer
        # vgprs       the vector registers that a lane can have, accumulators included
        gfx90a:
          mma: mfma
          widest_mma: 32
          fp8: ocp
          fp8_mma: false
          scaled_mma: false
          direct_lds: false
          vgprs: 512
        gfx942:
          mma: mfma
          widest_mma: 32
          fp8: fnuz
          fp8_mma: true
          scaled_mma: false
          direct_lds: false
          vgprs: 512
        gfx950:
          mma: mfma
          widest_mma: 32
          fp8: ocp
          fp8_mma: true
          scaled_mma: true
          direct_lds: true
          vgprs: 512
        gfx1201:
          mma: wmma
          widest_mma: 16
          fp8: ocp
          fp8_mma: true
          scaled_mma: false
          direct_lds: false
          vgprs: 256

tables:
  # The matrix's operand types, by their names in NumPy and ml_dtypes.
  triton_types:
    ocp: {fp16: float16, bf16: bfloat16, fp8: float8_e4m3fn, bf8: float8_e5m2, fp4: float4_e2m1fn}
    fnuz: {fp16: float16, bf16: bfloat16, fp8: float8_e4m3fnuz, bf8: float8_e5m2fnuz, fp4: float4_e2m1fn}
  # Sizes must be multiples of the tile with padding `none`, of 16 with `vector`, and of 1 with `element`.
  # Problems fall short of whole tiles by this much.
  triton_shortfall: {none: 0, vector: 16, element: 5}

define:
  triton_fp8: gfx.fp8
  triton_threads: num_warps * gfx.wave_size
  triton_short: triton_shortfall[padding]

spaces:
  triton_base:
    backend: triton
    derive:
      a_type: triton_types[triton_fp8][dtype.a]
      b_type: triton_types[triton_fp8][dtype.b]
      c_type: triton_types[triton_fp8][dtype.c]
    expect:
      few-spills:
        max_spills: 16
        reason: A few come and go with the compiler. More mean that the tile does not fit the registers.
