/* What can be wrong inside a page. A decoder stores the number; the host finds the words. */
#ifndef PQ_DECODE_FAULT_H
#define PQ_DECODE_FAULT_H

#define PQ_FAULTS(X)                                                                           \
  X(CHECKSUM, "its checksum does not match its bytes (checksums=no reads it anyway)")          \
  X(COMPRESSION, "its compressed data is damaged, or not of the size that its header gives")   \
  X(LEVELS_SIZE, "its levels run past its end")                                                \
  X(REPETITIONS_SHORT, "it has fewer repetition levels than its header says")                  \
  X(DEFINITIONS_SHORT, "it has fewer definition levels than its header says")                  \
  X(REPETITION_RANGE, "a repetition level is higher than the schema allows")                   \
  X(DEFINITION_RANGE, "a definition level is higher than the schema allows")                   \
  X(NESTING, "its levels continue a list that was not begun")                                  \
  X(VALUES_SHORT, "it has fewer values than its header and levels say")                        \
  X(NO_DICTIONARY, "it refers to a dictionary that its column chunk does not have")            \
  X(INDEX_WIDTH, "its dictionary indices are wider than 32 bits")                              \
  X(INDEX_RANGE, "a dictionary index is past the end of the dictionary")                       \
  X(BOOLEAN_RANGE, "a boolean is neither 0 nor 1")                                             \
  X(STRING_LENGTH, "a string runs past its end")                                               \
  X(PREFIX_LENGTH, "a prefix is longer than the string before it")                             \
  X(FIXED_LENGTH, "a value does not have the column's fixed length")                           \
  X(DELTA, "its delta encoding is damaged")                                                    \
  X(STREAM_SIZE, "its size does not fit the number and width of its BYTE_STREAM_SPLIT values") \
  X(ALP, "its ALP encoding is damaged")                                                        \
  X(FSST_TABLE, "the counts in its FSST symbol table do not fit each other or its size")       \
  X(FSST_HEADER, "the header of its FSST values is damaged")                                   \
  X(FSST_OFFSETS, "an FSST offset is below the one before it, or past the end of the codes")   \
  X(FSST_ESCAPE, "an FSST value ends in an escape")                                            \
  X(FSST_CODE, "an FSST code is past the end of the symbol table")                             \
  X(NO_ROOM, "its strings do not fit the arrays that were laid out for them")

typedef enum pq_fault {
  PQ_FAULT_NONE,
#define X(name, words) PQ_FAULT_##name,
  PQ_FAULTS(X)
#undef X
} pq_fault;

#endif
