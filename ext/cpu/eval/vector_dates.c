/* Date functions of a chunk of integers, for the results that are numbers. A chunk with any row
 * that SQLite must be asked for is left to expr/apply.h. */
#include "cpu/eval/vector_dates.h"

#include "expr/date_calls.h"

#define EACH_ROW for (size_t i = 0; i < count; i++)

typedef struct instants {
  int64_t seconds[PQ_CHUNK];
  uint32_t nanos[PQ_CHUNK];
} instants;

/* Inlined, so that the divisor is a constant. */
static inline __attribute__((always_inline)) bool split_ticks(const int64_t *ticks, size_t count,
                                                              pq_tick tick, uint32_t rule,
                                                              instants *out) {
  EACH_ROW {
    pq_moment moment = pq_moment_of_ticks(ticks[i], tick);
    if (!pq_is_usual_instant(moment.seconds, moment.nanos, rule)) return false;
    out->seconds[i] = moment.seconds;
    out->nanos[i] = moment.nanos;
  }
  return true;
}

/* With `in_millis`, each instant is rounded as SQLite rounds it. */
static bool find_instants(const pq_step *step, const pq_register *times, pq_cell blob, size_t count,
                          bool in_millis, instants *out) {
  pq_date_call call = pq_date_call_in(blob);
  const int64_t *integers = times->integers;
  uint32_t tick = step->index, rule = call.millis_rule;
  int64_t ticks[PQ_CHUNK];
  if (call.modifier_count == 0 && tick != PQ_TICK_NONE && !call.needs_sqlite && !in_millis) {
    if (times->nulls) {
      EACH_ROW ticks[i] = times->nulls[i] ? 0 : integers[i];
      integers = ticks;
    }
    if (tick == PQ_TICK_DAYS) return split_ticks(integers, count, PQ_TICK_DAYS, rule, out);
    if (tick == PQ_TICK_MILLIS) return split_ticks(integers, count, PQ_TICK_MILLIS, rule, out);
    if (tick == PQ_TICK_MICROS) return split_ticks(integers, count, PQ_TICK_MICROS, rule, out);
    return split_ticks(integers, count, PQ_TICK_NANOS, rule, out);
  }
  EACH_ROW {
    pq_instant time = {0};
    bool is_null = times->nulls && times->nulls[i];
    if (!is_null &&
        !pq_find_instant(pq_cell_integer(integers[i]), blob, pq_cell_null(), tick, &time))
      return false;
    if (in_millis) time = pq_in_millis(time, rule);
    out->seconds[i] = time.seconds;
    out->nanos[i] = time.nanos;
  }
  return true;
}

/* A pq_civil_time for each row. */
typedef struct civil_times {
  int32_t days[PQ_CHUNK];
  uint32_t year[PQ_CHUNK], month[PQ_CHUNK], day[PQ_CHUNK], second[PQ_CHUNK];
} civil_times;

static inline __attribute__((always_inline)) void append_field(uint32_t field,
                                                               const civil_times *times,
                                                               size_t count,
                                                               int64_t *restrict keys) {
  int64_t radix = pq_field_radix(field);
  EACH_ROW {
    pq_civil_time time = {times->days[i], times->year[i], times->month[i], times->day[i],
                          times->second[i]};
    keys[i] = keys[i] * radix + pq_field_value(field, time);
  }
}

/* pq_format_as_integer(), a field at a time. The usual fields each get a loop of their own. */
PQ_VECTORISED static void format_as_integers(const uint8_t *format, const int64_t *seconds,
                                             size_t count, int64_t *restrict keys) {
  civil_times times;
  EACH_ROW {
    pq_civil_time time = pq_civil_time_of(seconds[i]);
    times.days[i] = time.days;
    times.year[i] = time.year;
    times.month[i] = time.month;
    times.day[i] = time.day;
    times.second[i] = time.second;
    keys[i] = 0;
  }
  for (; *format; format++) {
    if (*format != '%' || *++format == '%') continue;
    switch (*format) {
      case 'Y':
        append_field('Y', &times, count, keys);
        break;
      case 'm':
        append_field('m', &times, count, keys);
        break;
      case 'd':
        append_field('d', &times, count, keys);
        break;
      case 'H':
        append_field('H', &times, count, keys);
        break;
      case 'M':
        append_field('M', &times, count, keys);
        break;
      default:
        append_field(*format, &times, count, keys);
    }
  }
}

bool pq_vector_date_call(pq_bench *bench, const pq_step *step, const pq_register operands[3],
                         pq_register *out) {
  pq_cell blob = operands[1].constant;
  pq_date_call call = pq_date_call_in(blob);
  bool is_count = call.function == PQ_JULIANDAY_OF || call.function == PQ_UNIXEPOCH_OF;
  if (operands->form != PQ_FORM_INTEGERS || (!is_count && step->count == 0)) return false;
  size_t count = bench->count;
  instants found;
  if (!find_instants(step, operands, blob, count, is_count, &found)) return false;

  *out = pq_vector_new(bench, call.function == PQ_JULIANDAY_OF ? PQ_FORM_REALS : PQ_FORM_INTEGERS);
  if (operands->nulls) out->nulls = memcpy(out->slab->nulls, operands->nulls, count);
  if (call.function == PQ_JULIANDAY_OF) {
    double *days = out->slab->values;
    EACH_ROW days[i] =
        pq_julian_day_of((pq_instant){found.seconds[i], found.nanos[i], true}, call.millis_rule);
  } else if (call.function == PQ_UNIXEPOCH_OF) {
    memcpy(out->slab->values, found.seconds, count * sizeof *found.seconds);
  } else {
    format_as_integers(pq_format_in(blob), found.seconds, count, out->slab->values);
  }
  return true;
}
