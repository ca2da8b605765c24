/* The targets for what a server sends, and for AWS's profile files. Nothing here makes a request.
 */
#include <string.h>

#include "fuzz.h"
#include "io/remote/key_pattern.h"
#include "io/remote/profile.h"
#include "io/remote/s3_xml.h"

/* What is sent back in a header must not be able to start another. */
static void check_header_value(const char *text, size_t room) {
  REQUIRE(strnlen(text, room) < room && !strpbrk(text, "\r\n"));
}

/* Each line is a copy of its own, with nothing readable after it. */
bool fuzz_http_head(pq_bytes input) {
  pq_response response = {0};
  while (input.size > 0) {
    const uint8_t *end = memchr(input.data, '\n', input.size);
    pq_bytes line = fuzz_take(&input, end ? (size_t)(end + 1 - input.data) : input.size);
    char *copy = fuzz_copy(line, 0);
    pq_response_take_line(&response, copy, line.size);
    free(copy);
  }
  check_header_value(response.etag, sizeof response.etag);
  check_header_value(response.modified, sizeof response.modified);
  REQUIRE(!*response.region || pq_aws_is_region(response.region));
  REQUIRE(!response.has_range || (response.first < response.end && response.end <= response.total));
  REQUIRE(response.status <= 999);
  return response.has_range;
}

bool fuzz_s3_xml(pq_bytes input) {
  char *xml = fuzz_copy(input, 0);
  pq_s3_fault fault;
  REQUIRE(pq_s3_fault_parse(xml, input.size, &fault));
  REQUIRE(!*fault.code || pq_aws_is_region(fault.code));
  REQUIRE(!*fault.region || pq_aws_is_region(fault.region));

  pq_s3_page page;
  pq_error error = {0};
  bool is_sound = fuzz_succeeded(pq_s3_page_parse(xml, input.size, &page, &error), &error);
  for (size_t i = 0; is_sound && i < page.count; i++) {
    fuzz_touch(page.entries[i].key, strlen(page.entries[i].key));
    if (page.entries[i].etag) check_header_value(page.entries[i].etag, PQ_ETAG_SIZE);
  }
  REQUIRE(!is_sound || !page.token || *page.token);
  pq_s3_page_free(&page);
  free(xml);
  return is_sound;
}

/* A pattern, then a key. A folder that is passed over must hold no match. */
bool fuzz_key_pattern(pq_bytes input) {
  char *pattern = fuzz_take_text(&input);
  char *key = fuzz_take_text(&input);
  bool matches = pq_key_matches(pattern, key);
  for (char *slash = strrchr(key, '/'); slash; slash = strrchr(key, '/')) {
    slash[1] = '\0';
    REQUIRE(!matches || pq_prefix_reach(pattern, key) != PQ_REACH_NONE);
    slash[0] = '\0';
  }
  free(pattern);
  free(key);
  return matches;
}

bool fuzz_aws_profile(pq_bytes input) {
  char *text = fuzz_take_text(&input);
  bool has_value = false;
  for (int i = 0; i < 4; i++) {
    pq_profile_section section = {text, i & 1 ? "profile" : "", "a"};
    size_t size = 0;
    const char *value = pq_profile_find(&section, i & 2 ? "s3" : "", "region", &size);
    REQUIRE(!value || (pq_profile_exists(&section) && size <= strcspn(value, "\n")));
    has_value |= value != NULL;
  }
  free(text);
  return has_value;
}
