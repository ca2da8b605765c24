#include "value/fixed.h"

#include <math.h>
#include <string.h>

#include "value/digits.h"

/* A sign, 5 bits of exponent and 10 of fraction. Every finite value is a multiple of 2^-24. */
double pq_float16_to_real(const uint8_t bytes[static 2]) {
  unsigned exponent = bytes[1] >> 2 & 31;
  int64_t fraction = (bytes[1] & 3) << 8 | bytes[0];
  double magnitude = fraction ? NAN : INFINITY;
  if (exponent < 31) {
    magnitude = (double)(exponent ? (fraction + 1024) << (exponent - 1) : fraction) * 0x1p-24;
  }
  return bytes[1] & 0x80 ? -magnitude : magnitude;
}

char *pq_put_uuid(char *out, const uint8_t bytes[static 16]) {
  static const char hex[] = "0123456789abcdef";
  for (int i = 0; i < 16; i++) {
    if (i == 4 || i == 6 || i == 8 || i == 10) *out++ = '-';
    *out++ = hex[bytes[i] >> 4];
    *out++ = hex[bytes[i] & 15];
  }
  return out;
}

char *pq_put_interval(char *out, const uint8_t bytes[static 12]) {
  static const char *const keys[] = {"{\"months\":", ",\"days\":", ",\"millis\":"};
  uint32_t parts[3];
  memcpy(parts, bytes, sizeof parts);
  for (int i = 0; i < 3; i++) out = pq_put_unsigned(stpcpy(out, keys[i]), parts[i]);
  *out++ = '}';
  return out;
}
