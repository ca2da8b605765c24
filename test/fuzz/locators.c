/* The target for paths and URLs as a user types them. */
#include <string.h>

#include "base/secrets.h"
#include "fuzz.h"
#include "io/braces.h"
#include "io/locator.h"
#include "io/url.h"

enum { LONGEST_EXPANDED = 120 }; /* a longer text may spell too many paths to go through quickly */

static pq_status check_alternative(void *whole, const char *path, pq_error *error) {
  (void)error;
  REQUIRE(!pq_has_braces(path));
  REQUIRE(pq_has_braces(whole) ? strlen(path) < strlen(whole) : strcmp(path, whole) == 0);
  REQUIRE(!pq_braces_are_absolute(whole) || *path == '/');
  return PQ_OK;
}

static void check_encoding(const char *text) {
  char *encoded = malloc(3 * strlen(text) + 1);
  REQUIRE(encoded && *pq_percent_encode(encoded, text, "/") == '\0' && !strpbrk(encoded, " +?#"));
  REQUIRE(pq_percent_decode(encoded, true) && strcmp(encoded, text) == 0);
  free(encoded);
}

bool fuzz_locator(pq_bytes input) {
  char *text = fuzz_take_text(&input);
  pq_locator locator;
  pq_error error = {0};
  check_encoding(text);
  bool is_sound = fuzz_succeeded(pq_locator_parse(text, &locator, &error), &error);
  const char *path = is_sound ? locator.path : "";
  REQUIRE(!is_sound || pq_is_url(path) == pq_is_url(text));
  REQUIRE(!is_sound || (strstr(text, locator.user) && strstr(text, locator.query)));
  if (pq_is_url(path)) {
    REQUIRE(!memchr(path, '@', pq_url_origin_size(path)));
    REQUIRE(pq_url_is_s3(path) || !strpbrk(path, "?#"));
    REQUIRE(pq_url_climbs(path) || !strstr(path + pq_url_origin_size(path), "/../"));
  }
  if (strlen(path) <= LONGEST_EXPANDED)
    (void)fuzz_succeeded(pq_braces_expand(path, check_alternative, (void *)path, &error), &error);
  if (pq_is_url(path) && !pq_url_is_s3(path) && !strpbrk(text, " #")) {
    pq_hide_secrets(text);
    REQUIRE(strcasecmp(text, path) == 0 || strstr(path + pq_url_scheme_size(path), "://"));
  }
  pq_hide_secrets(text);
  pq_locator_free(&locator);
  free(text);
  return is_sound;
}
