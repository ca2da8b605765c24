/* What a text of SQL may contain, as far as its keywords show. Every test errs towards "may". */
#ifndef PQ_SQLITE_WORKAROUNDS_KEYWORD_TEXT_H
#define PQ_SQLITE_WORKAROUNDS_KEYWORD_TEXT_H

enum {
  PQ_HAS_OUTER_JOIN = 1 << 0,
  PQ_HAS_COMPOUND = 1 << 1,
  PQ_HAS_COLLATE = 1 << 2, /* outside ORDER BY and GROUP BY */
  PQ_HAS_IN = 1 << 3,
  PQ_HAS_ROW_VALUE_IN = 1 << 4,
  PQ_HAS_OR = 1 << 5,
  PQ_HAS_COLUMN_EQUALITY = 1 << 6, /* one that may be a side of an OR */
  PQ_HAS_RIGHT_JOIN = 1 << 7,      /* or a FULL one */
  PQ_HAS_EXISTS = 1 << 8,
  PQ_HAS_CONDITION = 1 << 9,      /* a WHERE or an ON */
  PQ_HAS_UNSTEADY_CALL = 1 << 10, /* of a function that may vary, as random() does */
  PQ_HAS_OR_BEFORE_RIGHT_JOIN = 1 << 11,
  PQ_HAS_LIMIT = 1 << 12, /* or a max(), which also takes only the first row of an order */
  PQ_HAS_ANYTHING = (1 << 13) - 1,
};

/* Those of one statement, or of the definition of a view or trigger. */
unsigned pq_keywords_in(const char *sql);

#endif
