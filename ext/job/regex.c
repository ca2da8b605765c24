/* Patterns and texts are UTF-8, and \w, \d and the like know Unicode. A text is checked here, once,
 * and its broken characters become U+FFFD, so PCRE2 need not check it again for each match. */
#include "job/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/memory.h"
#include "column/cell_copy.h"
#include "expr/recode.h"
#include "job/regex_literal.h"

enum {
  MOST_STEPS = 10000000,      /* of backtracking, as PCRE2 counts them */
  MOST_MEMORY = 64 << 20,     /* for backtracking */
  LONGEST_RESULT = 1000000000 /* SQLite's default limit */
};

struct pq_regex {
  pcre2_general_context *memory;
  pcre2_code *code;
  pcre2_match_context *limits;
  pcre2_match_data *match;
  pcre2_jit_stack *stack; /* NULL until a match outgrows the small one that PCRE2 starts with */
  bool is_jitted;
  uint32_t group_count;
  pq_regex_literal literal;
  uint32_t group;  /* to extract */
  bool is_settled; /* every call has this pattern and third argument, which have been checked */

  uint8_t *made; /* the result of a replacement, while it grows */
  size_t made_size, made_capacity;

  uint32_t pattern_size;
  uint8_t pattern[];
};

void pq_regex_free(pq_regex *self) {
  if (!self) return;
  pcre2_jit_stack_free(self->stack);
  pcre2_match_data_free(self->match);
  pcre2_match_context_free(self->limits);
  pcre2_code_free(self->code);
  pcre2_general_context_free(self->memory);
  pq_free(self->made);
  pq_free(self);
}

void pq_regex_trim(void) { pcre2_jit_free_unused_memory(NULL); }

/* ---- Compiling */

static void *allocate(size_t size, void *unused) {
  (void)unused;
  return pq_malloc(size);
}

static void release(void *memory, void *unused) {
  (void)unused;
  pq_free(memory);
}

/* How much of a user's text a message shows. */
static int shown(const uint8_t *text, uint32_t size) { return pq_shown_size(text, size, 200); }

static pq_status fail_with(const pq_regex *self, int code, pq_error *error) {
  PCRE2_UCHAR words[256] = "";
  (void)pcre2_get_error_message(code, words, sizeof words);
  return pq_fail(error, PQ_INVALID, "the pattern \"%.*s\": %s",
                 shown(self->pattern, self->pattern_size), self->pattern, words);
}

static pq_status compile_code(pq_regex *self, pq_error *error) {
  self->memory = pcre2_general_context_create(allocate, release, NULL);
  pcre2_compile_context *options = self->memory ? pcre2_compile_context_create(self->memory) : NULL;
  if (!options) return pq_no_memory(error);
  pcre2_set_newline(options, PCRE2_NEWLINE_LF);
  int code = 0;
  PCRE2_SIZE place = 0;
  self->code =
      pcre2_compile(self->pattern, self->pattern_size,
                    PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &code, &place, options);
  pcre2_compile_context_free(options);
  if (self->code) return PQ_OK;
  if (code == PCRE2_ERROR_HEAP_FAILED) return pq_no_memory(error);
  pq_status status = fail_with(self, code, error);
  pq_error_prefix(error, "a mistake at byte %zu of ", place);
  return status;
}

/* Where machine code cannot be made, PCRE2 interprets the pattern. */
static pq_status compile(pq_regex *self, pq_error *error) {
  pq_status status = compile_code(self, error);
  if (status != PQ_OK) return status;
  self->limits = pcre2_match_context_create(self->memory);
  self->match = pcre2_match_data_create_from_pattern(self->code, self->memory);
  if (!self->limits || !self->match) return pq_no_memory(error);
  pcre2_set_match_limit(self->limits, MOST_STEPS);
  pcre2_set_heap_limit(self->limits, MOST_MEMORY / 1024);
  size_t machine_code_size = 0;
  if (pcre2_jit_compile(self->code, PCRE2_JIT_COMPLETE) == 0)
    pcre2_pattern_info(self->code, PCRE2_INFO_JITSIZE, &machine_code_size);
  self->is_jitted = machine_code_size > 0;
  self->group_count = pcre2_get_ovector_count(self->match) - 1;
  self->literal = pq_regex_literal_of(self->pattern, self->pattern_size);
  return PQ_OK;
}

static pq_status find_compiled(pq_regex **kept, const uint8_t *pattern, uint32_t size,
                               pq_error *error) {
  pq_regex *self = *kept;
  if (self && self->pattern_size == size && memcmp(self->pattern, pattern, size) == 0) return PQ_OK;
  pq_regex_free(self);
  *kept = NULL;
  self = pq_calloc(1, sizeof *self + size);
  if (!self) return pq_no_memory(error);
  self->pattern_size = size;
  memcpy(self->pattern, pattern, size);
  pq_status status = compile(self, error);
  if (status == PQ_OK) {
    *kept = self;
  } else {
    pq_regex_free(self);
  }
  return status;
}

/* ---- Matching */

static pq_status search(pq_regex *self, pq_cell text, size_t from, uint32_t options, bool *is_found,
                        pq_error *error) {
  int code = 0;
  for (;;) {
    code = (self->is_jitted ? pcre2_jit_match : pcre2_match)(self->code, text.bytes, text.size,
                                                             from, options | PCRE2_NO_UTF_CHECK,
                                                             self->match, self->limits);
    if (code != PCRE2_ERROR_JIT_STACKLIMIT || self->stack) break;
    self->stack = pcre2_jit_stack_create(MOST_MEMORY / 256, MOST_MEMORY, self->memory);
    if (!self->stack) return pq_no_memory(error);
    pcre2_jit_stack_assign(self->limits, NULL, self->stack);
  }
  *is_found = code >= 0;
  if (code >= 0 || code == PCRE2_ERROR_NOMATCH) return PQ_OK;
  if (code == PCRE2_ERROR_NOMEMORY) return pq_no_memory(error);
  bool is_slow = code == PCRE2_ERROR_MATCHLIMIT;
  if (!is_slow && code != PCRE2_ERROR_JIT_STACKLIMIT && code != PCRE2_ERROR_HEAPLIMIT)
    return fail_with(self, code, error);
  return pq_fail(error, PQ_INVALID,
                 "the pattern \"%.*s\" backtracks past the limit of %d %s on a text of %u bytes",
                 shown(self->pattern, self->pattern_size), self->pattern,
                 is_slow ? MOST_STEPS : MOST_MEMORY >> 20, is_slow ? "steps" : "MiB", text.size);
}

/* Of the last match. NULL for a group that took no part in it. */
static pq_cell group_text(const pq_regex *self, pq_cell text, uint32_t group) {
  const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(self->match) + 2 * (size_t)group;
  if (ends[0] == PCRE2_UNSET || ends[0] > ends[1]) return pq_cell_null();
  return pq_text_in(text, (uint32_t)ends[0], (uint32_t)ends[1]);
}

static pq_status check_group(const pq_regex *self, int64_t number, uint32_t *out, pq_error *error) {
  *out = (uint32_t)number;
  if (number >= 0 && number <= self->group_count) return PQ_OK;
  return pq_fail(error, PQ_INVALID, "the pattern \"%.*s\" has no group %lld",
                 shown(self->pattern, self->pattern_size), self->pattern, (long long)number);
}

/* From a name, or from digits. */
static pq_status find_named_group(const pq_regex *self, pq_cell name, uint32_t *out,
                                  pq_error *error) {
  char copy[160] = "";
  if (name.size < sizeof copy) memcpy(copy, name.bytes, name.size);
  if (name.size > 0 && name.size < 10 && strspn(copy, "0123456789") == name.size)
    return check_group(self, strtol(copy, NULL, 10), out, error);
  int number = pcre2_substring_number_from_name(self->code, (PCRE2_SPTR)copy);
  *out = (uint32_t)number;
  if (number >= 0 && strlen(copy) == name.size) return PQ_OK;
  return pq_fail(error, PQ_INVALID, "the pattern \"%.*s\" has %s group named \"%.*s\"",
                 shown(self->pattern, self->pattern_size), self->pattern,
                 number == PCRE2_ERROR_NOUNIQUESUBSTRING ? "more than one" : "no",
                 shown(name.bytes, name.size), name.bytes);
}

static pq_status find_group(const pq_regex *self, pq_cell group, uint32_t *out, pq_error *error) {
  if (pq_cell_has_bytes(group)) return find_named_group(self, group, out, error);
  group = pq_cell_whole(group);
  if (group.type == PQ_CELL_INTEGER) return check_group(self, group.integer, out, error);
  return pq_fail(error, PQ_INVALID, "a group is a whole number or a name");
}

/* ---- Replacing */

static pq_status append(pq_regex *self, const uint8_t *bytes, size_t size, pq_error *error) {
  if (size == 0) return PQ_OK;
  if (self->made_size + size > LONGEST_RESULT)
    return pq_fail(error, PQ_INVALID, "the result has more than %d bytes", LONGEST_RESULT);
  if (!pq_grow((void *)&self->made, &self->made_capacity, self->made_size + size, 1))
    return pq_no_memory(error);
  memcpy(self->made + self->made_size, bytes, size);
  self->made_size += size;
  return PQ_OK;
}

/* \0 to \9, or \g<group>. *at is after the backslash, and moves past the rest. */
static pq_status read_reference(const pq_regex *self, pq_cell replacement, uint32_t *at,
                                uint32_t *group, pq_error *error) {
  uint32_t first = pq_byte_at(replacement, (*at)++);
  if (first - '0' < 10) return check_group(self, first - '0', group, error);
  if (first == 'g' && pq_byte_at(replacement, *at) == '<') {
    uint32_t from = *at + 1, to = pq_find_byte(NULL, replacement, from, replacement.size, '>');
    *at = to + 1;
    if (to < replacement.size)
      return find_named_group(self, pq_text_in(replacement, from, to), group, error);
  }
  return pq_fail(
      error, PQ_INVALID,
      "the replacement \"%.*s\" has a backslash that is not \\0 to \\9, \\g<group> or \\\\",
      shown(replacement.bytes, replacement.size), replacement.bytes);
}

/* Append the replacement for the last match in the text. With a NULL text, only check it. */
static pq_status expand(pq_regex *self, pq_cell replacement, pq_cell text, pq_error *error) {
  pq_status status = PQ_OK;
  for (uint32_t at = 0; status == PQ_OK && at < replacement.size;) {
    uint32_t end = pq_find_byte(NULL, replacement, at, replacement.size, '\\'), group = 0;
    pq_cell part = pq_text_in(replacement, at, end);
    if (end > at) {
      at = end;
    } else if (pq_byte_at(replacement, ++at) == '\\') {
      part.size = 1;
      at++;
    } else {
      status = read_reference(self, replacement, &at, &group, error);
      if (status == PQ_OK && text.type != PQ_CELL_NULL) part = group_text(self, text, group);
    }
    if (status == PQ_OK && text.type != PQ_CELL_NULL)
      status = append(self, part.bytes, part.size, error);
  }
  return status;
}

/* The first match has been found. As in Python, an empty match may follow any but another. */
static pq_status replace_all(pq_regex *self, pq_cell text, pq_cell replacement, pq_arena *arena,
                             pq_cell *out, pq_error *error) {
  const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(self->match);
  pq_status status = PQ_OK;
  size_t done = 0;
  uint32_t options = 0;
  self->made_size = 0;
  for (bool is_found = true; status == PQ_OK && is_found;) {
    if (ends[0] < done || ends[1] < ends[0] || (options && ends[1] == done))
      return fail_with(self, PCRE2_ERROR_BADSUBSPATTERN, error); /* by \K in an assertion */
    status = append(self, text.bytes + done, ends[0] - done, error);
    if (status == PQ_OK) status = expand(self, replacement, text, error);
    options = ends[0] == ends[1] ? PCRE2_NOTEMPTY_ATSTART : 0;
    done = ends[1];
    if (status == PQ_OK) status = search(self, text, done, options, &is_found, error);
  }
  if (status == PQ_OK) status = append(self, text.bytes + done, text.size - done, error);
  return status == PQ_OK
             ? pq_cell_copy(PQ_CELL_TEXT, self->made, self->made_size, arena, out, error)
             : status;
}

/* ---- A call */

static pq_status mend(pq_cell *text, pq_arena *arena, pq_error *error) {
  pq_room room = {0};
  pq_cell mended = pq_mend_text(NULL, *text, &room);
  if (mended.type == PQ_CELL_NO_ROOM) {
    room = (pq_room){pq_arena_alloc(arena, (size_t)mended.size + PQ_CELL_PADDING, 1), mended.size};
    if (!room.at) return pq_no_memory(error);
    mended = pq_mend_text(NULL, *text, &room);
  }
  *text = mended;
  return pq_cell_is_value(mended) ? PQ_OK : pq_fail(error, PQ_INVALID, "the text is too long");
}

static pq_status prepare(pq_regex **kept, const pq_step *step, pq_cell b, pq_cell c,
                         pq_error *error) {
  if (*kept && (*kept)->is_settled) return PQ_OK;
  pq_status status = find_compiled(kept, b.bytes + step->count, b.size - step->count, error);
  if (status != PQ_OK) return status;
  pq_regex *self = *kept;
  pq_regex_call call = pq_regex_call_of(step->index);
  if (call == PQ_REGEX_EXTRACT) status = find_group(self, c, &self->group, error);
  if (call == PQ_REGEX_REPLACE) status = expand(self, c, pq_cell_null(), error);
  self->is_settled = status == PQ_OK && step->b >= PQ_REGISTERS && step->c >= PQ_REGISTERS;
  return status;
}

/* A step that has no literal uses the pattern's own here. So whether a text reaches PCRE2, where it
 * may go past a limit, does not depend on how the call is made. */
static pq_status run(pq_regex *self, const pq_step *step, pq_cell text, pq_cell c, pq_arena *arena,
                     pq_cell *out, pq_error *error) {
  pq_regex_call call = pq_regex_call_of(step->index);
  *out = pq_without_match(call, text);
  pq_cell literal = pq_cell_bytes(PQ_CELL_BLOB, self->literal.bytes, self->literal.size);
  if (step->count == 0 && !pq_has_literal(text, literal, self->literal.folds_case)) return PQ_OK;
  bool is_found = false;
  pq_status status = mend(&text, arena, error);
  if (status == PQ_OK) status = search(self, text, 0, 0, &is_found, error);
  if (status != PQ_OK || !is_found) return status;
  if (call == PQ_REGEX_REPLACE) return replace_all(self, text, c, arena, out, error);
  *out = call == PQ_REGEX_LIKE ? pq_cell_integer(1) : group_text(self, text, self->group);
  return PQ_OK;
}

pq_status pq_regex_apply(pq_regex **kept, const pq_step *step, const pq_cell operands[3],
                         pq_arena *arena, pq_cell *out, pq_error *error) {
  static const char *const names[] = {"regexp_like", "regexp_extract", "regexp_replace"};
  for (int i = 0; i < 3; i++) {
    *out = operands[i];
    if (!pq_cell_is_value(*out)) return PQ_OK;
  }
  *out = pq_screen_regex(step, operands[0], operands[1], operands[2]);
  if (out->type != PQ_CELL_FALLBACK) return PQ_OK;
  pq_status status = prepare(kept, step, operands[1], operands[2], error);
  if (status == PQ_OK) status = run(*kept, step, operands[0], operands[2], arena, out, error);
  if (status != PQ_INVALID) return status;
  pq_error_prefix(error, "%s: ", names[pq_regex_call_of(step->index)]);
  return pq_cell_copy(PQ_CELL_OVERFLOW, error->message, strlen(error->message), arena, out, error);
}
