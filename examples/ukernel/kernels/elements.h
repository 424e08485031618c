/* Reading and writing the element types of mmt4d, in portable C. */

#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

typedef enum { F32, F16, BF16, S32, S16, S8, U4 } element;

static inline float from_f16(uint16_t bits) {
  int exponent = bits >> 10 & 0x1F, fraction = bits & 0x3FF;
  float size = exponent == 0x1F ? (fraction ? NAN : INFINITY)
               : exponent       ? ldexpf(0x400 + fraction, exponent - 25)
                                : ldexpf(fraction, -24);
  return bits & 0x8000 ? -size : size;
}

static inline uint16_t to_f16(float value) {
  uint16_t sign = signbit(value) ? 0x8000 : 0;
  float size = fabsf(value);
  if (isnan(size)) return 0x7E00;
  if (size >= 65520) return sign | 0x7C00;
  int exponent = -13; /* subnormals have the spacing of the smallest normals */
  if (size >= 0x1p-14f) frexpf(size, &exponent);
  /* A significand that rounds up to the next power of two carries into the exponent. */
  return sign | (((exponent + 13) << 10) + (int)rintf(ldexpf(size, 11 - exponent)));
}

static inline float from_bf16(uint16_t bits) {
  uint32_t wide = (uint32_t)bits << 16;
  float value;
  memcpy(&value, &wide, sizeof value);
  return value;
}

static inline uint16_t to_bf16(float value) {
  uint32_t wide;
  memcpy(&wide, &value, sizeof wide);
  return isnan(value) ? 0x7FC0 : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16; /* ties go to even */
}

static inline float load_float(element type, const void *data, int index) {
  if (type == F32) return ((const float *)data)[index];
  uint16_t bits = ((const uint16_t *)data)[index];
  return type == F16 ? from_f16(bits) : from_bf16(bits);
}

static inline void store_float(element type, void *data, int index, float value) {
  if (type == F32)
    ((float *)data)[index] = value;
  else
    ((uint16_t *)data)[index] = type == F16 ? to_f16(value) : to_bf16(value);
}

static inline float round_to(element type, float value) {
  return type == F16 ? from_f16(to_f16(value)) : type == BF16 ? from_bf16(to_bf16(value)) : value;
}

static inline int32_t load_integer(element type, const void *data, int index) {
  if (type == S16) return ((const int16_t *)data)[index];
  if (type == S8) return ((const int8_t *)data)[index];
  return ((const uint8_t *)data)[index / 2] >> (index % 2 * 4) & 0xF;
}
