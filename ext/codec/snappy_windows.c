/* An element starts where the one before it ends, so a plain loop waits for each tag in turn. Here
 * every byte of a 64-byte window is read as if it were a tag, which gives where the next element
 * would start. Composing that map with itself finds the first sixteen elements at once, each in a
 * 32-bit lane. Only their moves are then done in order. snappy.c describes the format. */
#include "codec/snappy_windows.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <stddef.h>

#define WIDE __attribute__((target("avx512f,avx512bw,avx512vbmi")))

enum {
  WINDOW = 64,
  LANES = 16,
  MOVE = 32, /* the bytes that are moved for each element */
  IN_MARGIN = WINDOW + MOVE,
  OUT_MARGIN = (LANES + 1) * MOVE,
};

/* Whether its length is at most MOVE, and its distance has at most two bytes. */
static inline bool is_usual(uint32_t tag) { return tag % 4 == 1 || (tag & 0x81) == 0; }

WIDE static inline __m512i bytes(int value) { return _mm512_set1_epi8((char)value); }
WIDE static inline __m512i all(int value) { return _mm512_set1_epi32(value); }

/* For each place, where the next element starts. An element that is not usual, or does not end
 * inside the window, leads to itself. */
WIDE static inline __m512i map_places(__m512i window) {
  const __m512i places = _mm512_setr_epi64(
      0x0706050403020100, 0x0F0E0D0C0B0A0908, 0x1716151413121110, 0x1F1E1D1C1B1A1918,
      0x2726252423222120, 0x2F2E2D2C2B2A2928, 0x3736353433323130, 0x3F3E3D3C3B3A3938);
  __m512i kinds = _mm512_and_si512(window, bytes(3));
  __m512i numbers = _mm512_and_si512(_mm512_srli_epi16(window, 2), bytes(63));
  __mmask64 literals = _mm512_testn_epi8_mask(window, bytes(3));
  __mmask64 usual =
      _mm512_cmpeq_epi8_mask(kinds, bytes(1)) | _mm512_testn_epi8_mask(window, bytes(0x81));
  __m512i nexts = _mm512_mask_add_epi8(_mm512_add_epi8(_mm512_add_epi8(places, bytes(1)), kinds),
                                       literals, _mm512_add_epi8(places, bytes(2)), numbers);
  return _mm512_mask_blend_epi8(_mm512_mask_cmplt_epu8_mask(usual, nexts, bytes(WINDOW)), places,
                                nexts);
}

/* For each lane, the place where its element starts, in all four of its bytes. *end becomes the
 * place of the first element that has no lane. */
WIDE static inline __m512i find_elements(__m512i by_1, uint32_t *end) {
  __m512i by_2 = _mm512_permutexvar_epi8(by_1, by_1);
  __m512i by_4 = _mm512_permutexvar_epi8(by_2, by_2);
  __m512i by_8 = _mm512_permutexvar_epi8(by_4, by_4);
  *end = (uint8_t)_mm_cvtsi128_si32(_mm512_castsi512_si128(_mm512_permutexvar_epi8(by_8, by_8)));

  /* Each lane goes on by as many elements as its number. */
  __m512i found = _mm512_maskz_permutexvar_epi8(0xF0F0F0F0F0F0F0F0, _mm512_setzero_si512(), by_1);
  found = _mm512_mask_permutexvar_epi8(found, 0xFF00FF00FF00FF00, found, by_2);
  found = _mm512_mask_permutexvar_epi8(found, 0xFFFF0000FFFF0000, found, by_4);
  return _mm512_mask_permutexvar_epi8(found, 0xFFFFFFFF00000000, found, by_8);
}

WIDE static inline __m512i running_sums(__m512i sums) {
  const __m512i zero = _mm512_setzero_si512();
  sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, LANES - 1));
  sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, LANES - 2));
  sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, LANES - 4));
  return _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, LANES - 8));
}

/* Eight lanes' offsets from `out` for copies, or else from `in`, as addresses. */
WIDE static inline void store_sources(const uint8_t **sources, __m256i offsets, __mmask8 copies,
                                      const uint8_t *in, const uint8_t *out) {
  __m512i bases = _mm512_mask_blend_epi64(copies, _mm512_set1_epi64((intptr_t)in),
                                          _mm512_set1_epi64((intptr_t)out));
  _mm512_store_si512((void *)sources, _mm512_add_epi64(bases, _mm512_cvtepi32_epi64(offsets)));
}

WIDE void pq_snappy_take_windows(pq_snappy_cursor *shared) {
  const pq_snappy_cursor at = *shared;
  const uint8_t *in = at.in;
  uint8_t *out = at.out;
  __mmask16 refused = 0;
  while (!refused && at.in_end - in > IN_MARGIN && at.out_end - out > OUT_MARGIN && is_usual(*in)) {
    uint32_t end = 0;
    __m512i window = _mm512_loadu_si512(in);
    __m512i found = find_elements(map_places(window), &end);
    __m512i heads = _mm512_permutexvar_epi8(_mm512_add_epi8(found, all(0x03020100)), window);
    __m512i places = _mm512_and_si512(found, all(0xFF));
    __mmask16 taken = _mm512_cmplt_epi32_mask(places, all((int)end));
    __m512i numbers = _mm512_and_si512(_mm512_srli_epi32(heads, 2), all(63));
    __mmask16 copies = _mm512_mask_test_epi32_mask(taken, heads, all(3));
    __mmask16 near = _mm512_mask_test_epi32_mask(taken, heads, all(1));
    __m512i lengths = _mm512_mask_add_epi32(_mm512_maskz_add_epi32(taken, numbers, all(1)), near,
                                            _mm512_and_si512(numbers, all(7)), all(4));
    __m512i distances = _mm512_and_si512(_mm512_srli_epi32(heads, 8), all(0xFFFF));
    distances = _mm512_mask_or_epi32(distances, near, _mm512_and_si512(distances, all(0xFF)),
                                     _mm512_slli_epi32(_mm512_srli_epi32(numbers, 3), 8));
    __m512i ends = running_sums(lengths), starts = _mm512_sub_epi32(ends, lengths);
    __m512i offsets =
        _mm512_mask_sub_epi32(_mm512_add_epi32(places, all(1)), copies, starts, distances);

    _Alignas(64) uint32_t targets[LANES];
    _Alignas(64) const uint8_t *sources[LANES];
    _mm512_store_si512(targets, starts);
    uint32_t size = (uint32_t)_mm_extract_epi32(_mm512_extracti32x4_epi32(ends, 3), 3);
    ptrdiff_t behind = out - at.start < 0xFFFF ? out - at.start : 0xFFFF;
    refused = _mm512_mask_cmplt_epi32_mask(copies, distances, lengths) |
              _mm512_cmplt_epi32_mask(offsets, all((int)-behind));
    if (__builtin_expect(refused, 0)) { /* a copy overlaps itself, or starts before the output */
      int lane = __builtin_ctz(refused);
      copies &= (__mmask16)((1 << lane) - 1);
      offsets = _mm512_maskz_mov_epi32((__mmask16)((1 << lane) - 1), offsets);
      end = (uint32_t)((__v16si)places)[lane];
      size = targets[lane];
    }
    store_sources(sources, _mm512_castsi512_si256(offsets), (__mmask8)copies, in, out);
    store_sources(sources + 8, _mm512_extracti64x4_epi64(offsets, 1), (__mmask8)(copies >> 8), in,
                  out);
    __asm__("" : "+m"(sources), "+m"(targets)); /* loads are faster than extracting each lane */

    /* A lane that is not taken moves bytes of the window to where later elements will write. */
#pragma GCC unroll 16
    for (size_t i = 0; i < LANES; i++)
      _mm256_storeu_si256((void *)(out + targets[i]), _mm256_loadu_si256((const void *)sources[i]));
    in += end;
    out += size;
  }
  shared->in = in;
  shared->out = out;
}

bool pq_snappy_has_windows(void) { return __builtin_cpu_supports("avx512vbmi"); }
#else
void pq_snappy_take_windows(pq_snappy_cursor *shared) { (void)shared; }

bool pq_snappy_has_windows(void) { return false; }
#endif
