/* Copies of a string in which each unit, such as an escape or a character, is replaced. Whether a
 * byte starts a unit depends only on the three bytes before it, so a team can cut the string
 * anywhere: each member measures its share, and then writes it after those of the lower ranks. */
#ifndef PQ_EXPR_RECODE_H
#define PQ_EXPR_RECODE_H

#include "decode/url.h"
#include "expr/team.h"
#include "expr/utf8.h"

typedef enum pq_recoding {
  PQ_DROP_BREAKS, /* tabs, line feeds and carriage returns */
  PQ_LOWER_CASE,
  PQ_UNESCAPE,
  PQ_UNESCAPE_FORM,
  PQ_MEND_UTF8, /* U+FFFD for each broken character */
} pq_recoding;

/* `size` bytes of a string, which become the low `count` of `bytes`. */
typedef struct pq_text_unit {
  uint32_t size, count, bytes;
} pq_text_unit;

PQ_SHARED pq_text_unit pq_text_unit_at(pq_cell text, uint32_t at, pq_recoding how) {
  const uint8_t *bytes = text.bytes + at;
  pq_text_unit unit = {1, 1, bytes[0]};
  if (how == PQ_DROP_BREAKS) {
    unit.count = bytes[0] != '\t' && bytes[0] != '\n' && bytes[0] != '\r';
  } else if (how == PQ_LOWER_CASE) {
    if (unit.bytes - 'A' < 26) unit.bytes |= 0x20;
  } else if (how == PQ_MEND_UTF8) {
    bool is_whole = false;
    unit.size = (uint32_t)pq_utf8_measure(bytes, text.size - at, &is_whole);
    unit.count = is_whole ? unit.size : 3;
    unit.bytes = is_whole ? pq_load32(bytes) : 0xBDBFEF;
  } else if (bytes[0] == '%' && text.size - at >= 3 && pq_is_hex(bytes[1]) && pq_is_hex(bytes[2])) {
    unit.size = 3;
    unit.bytes = pq_hex_value(bytes[1]) << 4 | pq_hex_value(bytes[2]);
  } else if (bytes[0] == '+' && how == PQ_UNESCAPE_FORM) {
    unit.bytes = ' ';
  }
  return unit;
}

/* This member's share of a whole string, from the first unit that starts in it. */
PQ_TEAMED pq_range pq_share_units(const pq_team *team, pq_cell text, pq_recoding how) {
  pq_range share = pq_team_share(team, 0, text.size);
  for (uint32_t back = 1; back <= 3 && back <= share.from; back++) {
    uint32_t size = pq_text_unit_at(text, share.from - back, how).size;
    if (size > back) return pq_range_of(share.from - back + size, share.to);
  }
  return share;
}

/* PQ_LOWER_CASE leaves the bytes from `stop` on as they are. A result of 2 GB is an overflow. */
PQ_TEAMED pq_cell pq_recode(const pq_team *team, pq_cell text, uint32_t stop, pq_recoding how,
                            pq_room *room) {
  pq_range share = pq_share_units(team, text, how);
  uint64_t size = 0, place = 0;
  for (uint32_t at = share.from; at < share.to;) {
    pq_text_unit unit = pq_text_unit_at(text, at, how);
    size += unit.count;
    at += unit.size;
  }
  if (team) place = team->sum_before(size, &size);
  if (size > INT32_MAX) return pq_cell_of(PQ_CELL_OVERFLOW, 0);
  pq_cell made;
  uint8_t *out = pq_room_take(room, (uint32_t)size, &made);
  if (!out) return made;
  for (uint32_t at = share.from; at < share.to;) {
    pq_text_unit unit = pq_text_unit_at(text, at, how);
    if (at >= stop) unit.bytes = text.bytes[at];
    for (uint32_t i = 0; i < unit.count; i++) out[place++] = (uint8_t)(unit.bytes >> 8 * i);
    at += unit.size;
  }
  pq_team_least(team, 0); /* so that each member may read it all */
  return made;
}

/* One thread needs only one pass, and takes a word at a time. */
PQ_SHARED pq_cell pq_unescape_alone(pq_cell a, bool is_form, pq_room *room) {
  pq_cell text;
  uint8_t *out = pq_room_take(room, a.size, &text);
  if (!out) return text;

  pq_text_writer writer = pq_write_at(out);
  for (uint32_t at = 0; at < a.size;) {
    uint64_t word = pq_word_at(a, at);
    uint32_t high = word >> 8 & 0xFF, low = word >> 16 & 0xFF;
    if ((word & 0xFF) == '%' && pq_is_hex(high) && pq_is_hex(low)) {
      pq_write_bytes(&writer, pq_hex_value(high) << 4 | pq_hex_value(low), 1);
      text.size -= 2;
      at += 3;
      continue;
    }
    if (is_form) word ^= (pq_mark_equal(word, '+') >> 7) * ('+' ^ ' ');
    uint64_t escapes = pq_mark_equal(word, '%') >> 8 << 8;
    uint32_t count = escapes ? pq_first_mark(escapes) : a.size - at < 8 ? a.size - at : 8;
    pq_write_bytes(&writer, word & ~(uint64_t)0 >> (64 - 8 * count), count);
    at += count;
  }
  pq_write_end(&writer);
  return text;
}

/* url_decode() of a text or a blob, which keeps its type. */
PQ_TEAMED pq_cell pq_decode_url(const pq_team *team, pq_cell a, bool is_form, pq_room *room) {
  if (pq_find_any(team, a, 0, a.size, '%', '%', '%', is_form ? '+' : '%') == a.size) return a;
  pq_cell made = team ? pq_recode(team, a, a.size, is_form ? PQ_UNESCAPE_FORM : PQ_UNESCAPE, room)
                      : pq_unescape_alone(a, is_form, room);
  if (pq_cell_is_value(made)) made.type = a.type;
  return made;
}

PQ_TEAMED pq_cell pq_mend_text(const pq_team *team, pq_cell text, pq_room *room) {
  if (pq_find_class(team, text, 0, text.size, PQ_OUTSIDE_ASCII) == text.size) return text;
  pq_range share = pq_share_units(team, text, PQ_MEND_UTF8);
  bool is_whole = true;
  for (uint32_t at = share.from; at < share.to && is_whole;)
    at += (uint32_t)pq_utf8_measure(text.bytes + at, text.size - at, &is_whole);
  return pq_team_least(team, is_whole) ? text
                                       : pq_recode(team, text, text.size, PQ_MEND_UTF8, room);
}

#endif
