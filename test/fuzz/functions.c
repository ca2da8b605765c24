/* The targets for the functions of URLs and of patterns. A NUL ends the first text, and the rest of
 * the input is the second. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#include "expr/urls.h"
#include "fuzz.h"
#include "job/fallback.h"
#include "job/regex.h"
#include "job/regex_literal.h"
#include "value/utf8.h"

/* The caller frees its bytes. */
static pq_cell padded(const void *bytes, size_t size) {
  return pq_cell_bytes(PQ_CELL_TEXT, fuzz_copy((pq_bytes){bytes, size}, PQ_CELL_PADDING),
                       (uint32_t)size);
}

static pq_cell part_of(pq_stepper *stepper, pq_cell url, pq_url_part part, pq_cell name) {
  pq_step step = {.op = PQ_OP_URL_PART, .index = part};
  pq_cell result;
  pq_error error;
  REQUIRE(pq_stepper_apply(stepper, &step, NULL, url, name, pq_cell_null(), &result, &error) ==
          PQ_OK);
  REQUIRE(result.type == PQ_CELL_TEXT || result.type == PQ_CELL_NULL);
  if (result.type == PQ_CELL_TEXT) fuzz_touch(result.bytes, (size_t)result.size + PQ_CELL_PADDING);
  return result;
}

/* The members of a team, one after another, must meet at the edges of units. */
static void check_shares(pq_cell text, pq_recoding how) {
  pq_team team = {.size = 7};
  for (uint32_t at = 0; team.rank < team.size; team.rank++) {
    pq_range share = pq_share_units(&team, text, how);
    REQUIRE(share.from == at);
    while (at < share.to) at += pq_text_unit_at(text, at, how).size;
    REQUIRE(at <= text.size);
  }
}

/* The name of a parameter, then a URL. */
bool fuzz_url_parts(pq_bytes input) {
  static const char *const absent[] = {[PQ_URL_SCHEME] = ":/?#\t\n\r AZ",
                                       [PQ_URL_HOST] = "/?#@\t\n\r",
                                       [PQ_URL_PATH] = "?#\t\n\r",
                                       [PQ_URL_QUERY] = "#\t\n\r",
                                       [PQ_URL_FRAGMENT] = "\t\n\r"};
  char *text = fuzz_take_text(&input);
  pq_cell name = padded(text, strlen(text)), url = padded(input.data, input.size);
  pq_stepper stepper = {0};
  uint64_t size = 0;
  for (pq_url_part part = PQ_URL_SCHEME; part < PQ_URL_PARAM; part++) {
    pq_cell found = part_of(&stepper, url, part, pq_cell_null());
    for (const char *at = absent[part]; *at && found.size > 0; at++)
      REQUIRE(!memchr(found.bytes, *at, found.size));
    size += found.size;
  }
  REQUIRE(size <= url.size);
  pq_cell value = part_of(&stepper, url, PQ_URL_PARAM, name);
  REQUIRE(value.size == 0 || pq_utf8_is_valid(value.bytes, value.size));
  check_shares(url, PQ_UNESCAPE);
  check_shares(url, PQ_MEND_UTF8);
  pq_stepper_clear(&stepper);
  free((void *)name.bytes);
  free((void *)url.bytes);
  free(text);
  return value.type == PQ_CELL_TEXT;
}

/* PCRE2's own answer, from its interpreter. */
static bool matches(pq_cell pattern, pq_cell text) {
  int code = 0;
  PCRE2_SIZE place = 0;
  pcre2_code *compiled =
      pcre2_compile(pattern.bytes, pattern.size, PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C,
                    &code, &place, NULL);
  pcre2_match_data *match = pcre2_match_data_create(1, NULL);
  pcre2_match_context *limits = pcre2_match_context_create(NULL);
  REQUIRE(match && limits);
  pcre2_set_match_limit(limits, 1000);
  code = compiled ? pcre2_match(compiled, text.bytes, text.size, 0, 0, match, limits) : -1;
  pcre2_match_context_free(limits);
  pcre2_match_data_free(match);
  pcre2_code_free(compiled);
  return code >= 0;
}

/* A pattern, then a text. If one matches the other, the text must have the pattern's literal. The
 * text is also tried as the replacement for an empty match. */
bool fuzz_regex_literal(pq_bytes input) {
  char *spelling = fuzz_take_text(&input);
  pq_cell pattern = padded(spelling, strlen(spelling)), text = padded(input.data, input.size);
  void *exact = fuzz_copy((pq_bytes){pattern.bytes, pattern.size}, 0);
  pq_regex_literal literal = pq_regex_literal_of(exact, pattern.size);
  REQUIRE(literal.size <= PQ_LONGEST_LITERAL);
  bool is_tested = literal.size > 0 && matches(pattern, text);
  REQUIRE(!is_tested ||
          pq_has_literal(text, pq_cell_bytes(PQ_CELL_BLOB, literal.bytes, literal.size),
                         literal.folds_case));

  static pq_regex *kept;
  static const uint8_t groups[32] = "(?<n>)(x)?";
  pq_step step = {.op = PQ_OP_REGEXP, .index = PQ_REGEX_REPLACE};
  pq_cell operands[] = {pq_text_in(text, 0, 0), pq_cell_bytes(PQ_CELL_TEXT, groups, 10), text};
  pq_arena arena = {0};
  pq_cell result;
  pq_error error;
  REQUIRE(pq_regex_apply(&kept, &step, operands, &arena, &result, &error) == PQ_OK);
  REQUIRE(memchr(text.bytes, '\\', text.size) || pq_cell_equal(result, text));
  pq_arena_free(&arena);
  free(exact);
  free((void *)pattern.bytes);
  free((void *)text.bytes);
  free(spelling);
  return is_tested;
}
