# yaml-language-server: $schema=../schema.json
# What makes an instance of the CK tile engine valid.
format: 1

tables:
  # A GPU that is missing from these tables is an error, where CK would lift the restriction.
  warp_shapes:
    gfx90a: &cdna_warps [[1, 4, 1], [2, 2, 1], [4, 1, 1]]
    gfx942: *cdna_warps
    gfx950: *cdna_warps
    gfx1201: [[2, 4, 1], [1, 8, 1], [8, 1, 1], [4, 2, 1]]

  warp_tiles:  # by GPU, then by the bytes of an input element
    gfx90a:
      2: &cdna_16_bit [[32, 32, 8], [16, 16, 16], [32, 32, 16], [16, 16, 32], [64, 4, 16]]
      1: [[32, 32, 16], [32, 32, 32]]
    gfx942:
      2: *cdna_16_bit
      1: [[32, 32, 16], [32, 32, 32], [16, 16, 32], [16, 16, 64]]
    gfx950:
      2: *cdna_16_bit
      1: [[32, 32, 16], [32, 32, 32], [16, 16, 32], [16, 16, 64], [16, 16, 128], [32, 32, 64]]
    gfx1201:  # CK restricts fp16 alone here; WMMA has this one shape for every type
      2: [[16, 16, 16]]
      1: [[16, 16, 16]]

  # Rules name GPUs through these lists, so that a GPU which is `like` one of them is treated the same.
  scaled_mma_gpus: [gfx950]
  wmma_gpus: [gfx1201]
  gpus_without_fp8_attention: [gfx90a]

define:
  warp_tile: (warp_tile_m, warp_tile_n, warp_tile_k)
  checks_warp_tile: true
  block_threads: warp_m * warp_n * warp_k * gfx.wave_size
  lds_copies: 2 if pipeline in ('compv4', 'preshufflev2') else 1
  loads_through_lds: pipeline in ('mem', 'compv3', 'compv4', 'comp_async')

  # A thread loads 16 bytes at a time, else 8, else one element: the widest that divides both the
  # contiguous side of the tile and the thread's share of it.
  wide_load: 16 / dtype.bytes
  narrow_load: 8 / dtype.bytes
  a_side: tile_k if layout.a == 'row' else tile_m
  a_share: tile_m * tile_k / block_threads
  a_load: >-
    wide_load if a_side % wide_load == 0 and a_share % wide_load == 0 else
    narrow_load if a_side % narrow_load == 0 and a_share % narrow_load == 0 else 1
  a_per_wave: gfx.wave_size * min(a_load, a_share)
  b_side: tile_k if layout.b == 'column' else tile_n
  b_share: tile_n * tile_k / block_threads
  b_load: >-
    wide_load if b_side % wide_load == 0 and b_share % wide_load == 0 else
    narrow_load if b_side % narrow_load == 0 and b_share % narrow_load == 0 else 1
  b_per_wave: gfx.wave_size * min(b_load, b_share)
  c_store: min(8, max(1, tile_n * (tile_m // warp_m) // block_threads))

  # A warp repeats a 32-wide tile an odd number of times, as in a block tile of 192.
  odd_wide_repeat: >-
    warp_tile_m == 32 and tile_m > warp_m * 32 and tile_m / (warp_m * 32) % 2 == 1
    or warp_tile_n == 32 and tile_n > warp_n * 32 and tile_n / (warp_n * 32) % 2 == 1

rules:
  # Tiles

  warps-divide-tile:
    require: >-
      tile_m % (warp_m * warp_tile_m) == 0 and tile_n % (warp_n * warp_tile_n) == 0
      and tile_k % (warp_k * warp_tile_k) == 0
    reason: The warps' tiles must fill the block tile exactly.
  permuted-n-in-pairs:
    when: permute_n
    require: tile_n / (warp_n * warp_tile_n) % 2 == 0
    reason: Permuting N takes a warp's tiles along N two at a time.
  warp-shape:
    require: (warp_m, warp_n, warp_k) in warp_shapes[gfx]
    reason: A block has 256 threads, in one of the arrangements that the GPU allows.
  tile-fits-lds:
    require: (tile_m + tile_n) * tile_k * dtype.bytes <= gfx.lds_bytes // lds_copies
    reason: The A and B tiles must fit in local memory, twice over where the pipeline double-buffers.
  warp-tile-shape:
    when: checks_warp_tile
    require: warp_tile in warp_tiles[gfx][dtype.bytes]
    reason: The GPU must have a matrix instruction of this shape for the type.
  a-loads:
    when: loads_through_lds
    require: >-
      tile_k % a_load == 0 and a_per_wave % tile_k == 0
      and (layout.a == 'row' or tile_m % a_load == 0 and a_per_wave % tile_m == 0)
    reason: The loads of one wave must cover whole rows of the A tile.
  b-loads:
    when: loads_through_lds
    require: >-
      tile_k % b_load == 0 and b_per_wave % tile_k == 0
      and (layout.b == 'column' or tile_n % b_load == 0 and b_per_wave % tile_n == 0)
    reason: The loads of one wave must cover whole rows of the B tile.
  c-stores:
    when: loads_through_lds
    require: gfx.wave_size % min(gfx.wave_size, tile_n // c_store) == 0
    reason: The threads that store one row of C must divide a wave.
  preshuffled-loads:
    when: pipeline == 'preshufflev2'
    require: >-
      warp_tile_k * dtype.bytes * tile_m / (warp_m * gfx.wave_size) % 16 == 0
      and tile_k % wide_load == 0 and gfx.wave_size % (tile_k / wide_load) == 0
      and tile_m % (block_threads * wide_load / tile_k) == 0
    reason: The preshuffle pipeline loads A in pieces of 16 bytes, which must share out evenly among the threads.
  mx-needs-gfx950:
    when: pipeline == 'comp_async'
    require: gfx in scaled_mma_gpus
    reason: Only gfx950 has the scaled matrix instruction.
  mx-instruction:
    when: pipeline == 'comp_async'
    require: layout == 'rcr' and dtype in ('fp4', 'fp8') and warp_tile == (16, 16, 128)
    reason: The scaled matrix instruction takes fp4 or fp8, in rcr, in one shape.
  quant-warp-tile:
    require: >-
      warp_tile_m == warp_tile_n
      and warp_tile_k == (32 if warp_tile_m == 32 else 64) * (2 if gfx in scaled_mma_gpus else 1)
    reason: The quantised pipelines use the deepest square instruction that the GPU has.
  whole-groups:
    require: tile_k % group_size_k == 0 and group_size_k % warp_tile_k == 0
    reason: A K step holds whole scale groups, and a group holds whole instructions.

  # Traits

  compute-is-intrawave:
    when: loads_through_lds and scheduler == 'interwave'
    require: scheduler in main_loop.schedulers
    reason: The compute pipelines schedule within a wave.
  op-has-pipeline:
    require: has_pipeline
    reason: The op's builder has no such pipeline.
  async-traits:
    when: pipeline == 'comp_async'
    require: epilogue == 'cshuffle' and scheduler == 'intrawave'
    reason: The asynchronous pipeline has one epilogue and one scheduler.
  no-interwave:
    require: scheduler != 'interwave'
    reason: No pipeline of this op schedules across waves.
  mem-reads-plain-scales:
    when: pipeline == 'mem'
    require: not a_preshuffle_quant
    reason: The memory pipeline cannot read preshuffled scales.
  compv3-intrawave-only:
    require: pipeline == 'compv3' and scheduler == 'intrawave'
    reason: This op has one pipeline and one scheduler.
  preshuffled-scales-need-column-b:
    when: b_preshuffle_quant
    require: layout.b == 'column'
    reason: The scales of B are preshuffled column by column.
  cshuffle-only:
    require: epilogue == 'cshuffle'
    reason: This op applies its scales in the cshuffle epilogue.
  not-persistent:
    require: not persistent
    reason: The builder cannot generate a persistent kernel for this op.
  streamk-scheduler:
    when: pipeline == 'compv3' and reduction_strategy in ('atomic', 'reduction')
    require: scheduler != 'interwave'
    reason: With these strategies the compute pipeline schedules within a wave.

  # The engines that choose their instances

  fmha-has-dtype:
    when: op == 'fmha' and gfx in gpus_without_fp8_attention
    require: dtype in ('fp16', 'bf16')
    reason: CK's dispatcher has no 8-bit attention kernel for gfx90a.
