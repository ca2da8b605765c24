#include "cpu/url.h"

static bool is_escape(const uint8_t *at, size_t left) {
  return left >= 3 && at[0] == '%' && pq_is_hex(at[1]) && pq_is_hex(at[2]);
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,popcnt")))

enum { STEP = 32, REACH = STEP + 2 };

/* For each set of bytes to keep out of eight, their places. */
static uint64_t places_of_kept[256];

__attribute__((constructor)) static void list_places(void) {
  for (unsigned kept = 0; kept < 256; kept++) {
    for (unsigned place = 8; place-- > 0;) {
      if (kept >> place & 1) places_of_kept[kept] = places_of_kept[kept] << 8 | place;
    }
  }
}

AVX2 static inline __m256i load(const uint8_t *at) { return _mm256_loadu_si256((const void *)at); }

/* Each byte's value as a hex digit, or something with its top bit set. */
AVX2 static inline __m256i hex_values(__m256i bytes) {
  __m256i digit = _mm256_sub_epi8(bytes, _mm256_set1_epi8('0'));
  __m256i letter =
      _mm256_sub_epi8(_mm256_or_si256(bytes, _mm256_set1_epi8(0x20)), _mm256_set1_epi8('a'));
  __m256i top = _mm256_set1_epi8((char)0x80);
  digit = _mm256_or_si256(digit,
                          _mm256_and_si256(_mm256_adds_epu8(digit, _mm256_set1_epi8(0x76)), top));
  letter = _mm256_or_si256(_mm256_adds_epu8(letter, _mm256_set1_epi8(10)),
                           _mm256_and_si256(_mm256_adds_epu8(letter, _mm256_set1_epi8(0x7A)), top));
  return _mm256_min_epu8(digit, letter);
}

/* The top bit of each byte that starts an escape within `left` bytes. *values gets what each would
 * stand for. */
AVX2 static inline __m256i find_escapes(const uint8_t *at, size_t left, __m256i *values) {
  __m256i high = hex_values(load(at + 1));
  __m256i low = hex_values(load(at + 2));
  *values =
      _mm256_or_si256(_mm256_slli_epi16(_mm256_and_si256(high, _mm256_set1_epi8(15)), 4), low);
  __m256i escapes = _mm256_andnot_si256(_mm256_or_si256(high, low),
                                        _mm256_cmpeq_epi8(load(at), _mm256_set1_epi8('%')));
  __m256i last_digits = _mm256_setr_epi64x(0x0908070605040302, 0x11100F0E0D0C0B0A,
                                           0x1918171615141312, 0x21201F1E1D1C1B1A);
  __m256i end = _mm256_set1_epi8((char)(left < REACH ? left : REACH));
  return _mm256_and_si256(escapes, _mm256_cmpgt_epi8(end, last_digits));
}

/* These two stop where a step would read past `readable` bytes, and say how far they came. */
AVX2 static size_t count_steps(const uint8_t *in, size_t size, size_t readable, size_t *escapes) {
  size_t done = 0;
  for (__m256i unwanted; done < size && readable - done >= REACH; done += STEP) {
    *escapes += (size_t)__builtin_popcount(
        (unsigned)_mm256_movemask_epi8(find_escapes(in + done, size - done, &unwanted)));
  }
  return done;
}

AVX2 static size_t decode_steps(const uint8_t *in, size_t size, size_t readable, pq_url_mode mode,
                                uint8_t *out, size_t room, size_t *written) {
  __m256i plus_to_space = _mm256_set1_epi8(mode == PQ_URL_FORM ? '+' ^ ' ' : 0);
  uint64_t dropped = 0; /* a bit for each digit of an escape; two may belong to the next step */
  size_t done = 0;
  size_t at = 0;
  for (; done < size && readable - done >= REACH && room - at >= STEP;
       done += STEP, dropped >>= STEP) {
    __m256i values;
    __m256i escapes = find_escapes(in + done, size - done, &values);
    __m256i bytes = load(in + done);
    bytes = _mm256_xor_si256(
        bytes, _mm256_and_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('+')), plus_to_space));
    uint8_t blended[STEP];
    _mm256_storeu_si256((void *)blended, _mm256_blendv_epi8(bytes, values, escapes));
    uint64_t starts = (uint32_t)_mm256_movemask_epi8(escapes);
    dropped |= starts << 1 | starts << 2;
    dropped |= ~(uint64_t)0 << (size - done < 63 ? size - done : 63) & UINT32_MAX;
    for (unsigned part = 0; part < STEP; part += 8) {
      unsigned kept = ~dropped >> part & 0xFF;
      _mm_storel_epi64((void *)(out + at),
                       _mm_shuffle_epi8(_mm_loadl_epi64((const void *)(blended + part)),
                                        _mm_loadl_epi64((const void *)&places_of_kept[kept])));
      at += (size_t)__builtin_popcount(kept);
    }
  }
  *written = at;
  return done + (size_t)__builtin_popcountll(dropped);
}
#endif

size_t pq_url_decoded_size(const uint8_t *in, size_t size, size_t readable) {
  size_t escapes = 0;
  size_t done = 0;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) done = count_steps(in, size, readable, &escapes);
#else
  (void)readable;
#endif
  for (; done < size; done++) escapes += is_escape(in + done, size - done);
  return size - 2 * escapes;
}

size_t pq_url_decode_among(const uint8_t *in, size_t size, size_t readable, pq_url_mode mode,
                           uint8_t *out, size_t room) {
  size_t written = 0;
  size_t done = 0;
#ifdef __x86_64__
  if (readable >= REACH && __builtin_cpu_supports("avx2")) {
    done = decode_steps(in, size, readable, mode, out, room, &written);
  }
#else
  (void)readable, (void)room;
#endif
  for (; done < size; done++) {
    uint32_t byte = mode == PQ_URL_FORM && in[done] == '+' ? ' ' : in[done];
    if (is_escape(in + done, size - done)) {
      byte = pq_hex_value(in[done + 1]) << 4 | pq_hex_value(in[done + 2]);
      done += 2;
    }
    out[written++] = (uint8_t)byte;
  }
  return written;
}
