/* The parts of a URL, as Python's urlsplit() and parse_qsl() find them, in any bytes:
 *
 *   scheme://user@host:port/path?name=value&name=value#fragment
 *
 * Tabs and line breaks do not count anywhere, nor do spaces and control characters at the start.
 * Nothing is checked, so nothing fails. A result is a part of its operand where it can be. */
#ifndef PQ_EXPR_URLS_H
#define PQ_EXPR_URLS_H

#include "expr/program.h"
#include "expr/recode.h"

typedef enum pq_url_part {
  PQ_URL_SCHEME,
  PQ_URL_HOST,
  PQ_URL_PATH,
  PQ_URL_QUERY,
  PQ_URL_FRAGMENT,
  PQ_URL_PARAM,
} pq_url_part;

/* In lower case, but for the zone of an IPv6 address, which starts at a `%`. */
PQ_TEAMED pq_cell pq_name_in_lower_case(const pq_team *team, pq_cell name, pq_room *room) {
  if (pq_find_class(team, name, 0, name.size, PQ_UPPER_CASE) == name.size) return name;
  return pq_recode(team, name, pq_find_byte(team, name, 0, name.size, '%'), PQ_LOWER_CASE, room);
}

/* Within the authority, which is what stands between `//` and the path. */
PQ_TEAMED pq_range pq_find_host(const pq_team *team, pq_cell url, uint32_t from, uint32_t to) {
  if (pq_find_any(team, url, from, to, '@', '[', ':', ':') == to) return pq_range_of(from, to);
  from = pq_pass_last(team, url, from, to, '@');
  uint32_t bracket = pq_find_byte(team, url, from, to, '[');
  if (bracket < to) from = bracket + 1;
  return pq_range_of(from, pq_find_byte(team, url, from, to, bracket < to ? ']' : ':'));
}

/* The scheme, the host or the path, of a URL that has no `?`. */
PQ_TEAMED pq_cell pq_url_front(const pq_team *team, pq_cell url, uint32_t part, pq_room *room) {
  uint32_t size = url.size;
  uint32_t at = pq_find_class(team, url, 0, size, PQ_ABOVE_SPACE);
  uint32_t colon = pq_find_class(team, url, at, size, PQ_OUTSIDE_SCHEME);
  bool has_scheme = pq_byte_at(url, colon) == ':' && (url.bytes[at] | 0x20U) - 'a' < 26;
  pq_range name = pq_range_of(at, has_scheme ? colon : at);
  if (part != PQ_URL_SCHEME) {
    if (has_scheme) at = colon + 1;
    name = pq_range_of(at, at);
    if (pq_byte_at(url, at) == '/' && pq_byte_at(url, at + 1) == '/')
      name = pq_range_of(at + 2, pq_find_any(team, url, at + 2, size, '/', '/', '#', '#'));
    if (part == PQ_URL_PATH)
      return pq_text_in(url, name.to, pq_find_byte(team, url, name.to, size, '#'));
    name = pq_find_host(team, url, name.from, name.to);
    if (name.from == name.to) return pq_cell_null();
  }
  return pq_name_in_lower_case(team, pq_text_in(url, name.from, name.to), room);
}

/* If the parameter that starts at `at` has this name, where the name ends; else PQ_NOWHERE. */
PQ_SHARED uint32_t pq_pass_name(pq_cell query, uint32_t at, pq_cell name) {
  for (uint32_t i = 0; i < name.size; i++) {
    if (at == query.size || query.bytes[at] == '&' || query.bytes[at] == '=') return PQ_NOWHERE;
    pq_text_unit unit = pq_text_unit_at(query, at, PQ_UNESCAPE_FORM);
    if (unit.bytes != name.bytes[i]) return PQ_NOWHERE;
    at += unit.size;
  }
  bool has_no_value = at == query.size || query.bytes[at] == '&';
  return (has_no_value ? name.size > 0 : query.bytes[at] == '=') ? at : PQ_NOWHERE;
}

/* The query has its `?`. A member tries the parameters whose separators are in its share. */
PQ_TEAMED pq_cell pq_url_param(const pq_team *team, pq_cell query, pq_cell name, pq_room *room) {
  pq_range share = pq_team_share(team, 0, query.size);
  uint32_t end = PQ_NOWHERE;
  for (uint32_t at = share.from; end == PQ_NOWHERE && at < share.to; at++) {
    if (at > 0) at = pq_find_byte(NULL, query, at, share.to, '&');
    if (at < share.to) end = pq_pass_name(query, at + 1, name);
  }
  end = pq_team_least(team, end);
  if (end == PQ_NOWHERE) return pq_cell_null();
  end += pq_byte_at(query, end) == '=';
  pq_cell value = pq_text_in(query, end, pq_find_byte(team, query, end, query.size, '&'));
  value = pq_decode_url(team, value, true, room);
  return pq_cell_is_value(value) ? pq_mend_text(team, value, room) : value;
}

/* One pass finds where the part must end, and whether there is a line break before that. */
PQ_TEAMED pq_cell pq_url_part_of(const pq_team *team, pq_cell url, uint32_t part, pq_cell name,
                                 pq_room *room) {
  uint32_t ender = part < PQ_URL_QUERY ? '?' : '#';
  uint32_t end = pq_find_any(team, url, 0, url.size, '\t', '\n', '\r', ender);
  bool has_breaks = part == PQ_URL_FRAGMENT
                        ? pq_find_any(team, url, end, url.size, '\t', '\n', '\r', '\r') < url.size
                        : end < url.size && url.bytes[end] != ender;
  if (has_breaks) {
    url = pq_recode(team, url, url.size, PQ_DROP_BREAKS, room);
    if (!pq_cell_is_value(url)) return url;
    end = pq_find_byte(team, url, 0, url.size, ender);
  }
  if (part == PQ_URL_FRAGMENT) return pq_text_in(url, end + (end < url.size), url.size);
  if (part < PQ_URL_QUERY) return pq_url_front(team, pq_text_in(url, 0, end), part, room);
  uint32_t mark = pq_find_byte(team, url, 0, end, '?');
  if (part == PQ_URL_QUERY) return pq_text_in(url, mark + (mark < end), end);
  return pq_url_param(team, pq_text_in(url, mark, end), name, room);
}

PQ_SHARED bool pq_is_url_op(uint32_t op) { return op == PQ_OP_URL_DECODE || op == PQ_OP_URL_PART; }

/* PQ_OP_URL_DECODE or PQ_OP_URL_PART, of any cells but numbers. */
PQ_TEAMED pq_cell pq_apply_to_url(const pq_team *team, const pq_step *step, pq_cell a, pq_cell b,
                                  pq_room *room) {
  if (!pq_cell_is_value(b)) return a.type > b.type ? a : b;
  if (!pq_cell_has_bytes(a)) return a;
  if (step->op == PQ_OP_URL_DECODE) return pq_decode_url(team, a, step->index == PQ_URL_FORM, room);
  if (step->index == PQ_URL_PARAM && b.type == PQ_CELL_NULL) return b;
  pq_room rest = *room;
  pq_cell result = pq_url_part_of(team, a, step->index, b, &rest);
  if (result.type == PQ_CELL_NO_ROOM) result.size += (uint32_t)(room->size - rest.size);
  if (pq_cell_has_bytes(result)) *room = rest;
  return result;
}

#endif
