/* The parts of URLs, split_part(), date_trunc() and the functions of patterns. */
#ifndef PQ_SQLITE_FUNCTIONS_TEXT_FUNCTIONS_H
#define PQ_SQLITE_FUNCTIONS_TEXT_FUNCTIONS_H

#include "sqlite/functions/own_functions.h"

int pq_text_functions_register(pq_connection *connection, const pq_function_list *taken);

#endif
