/* Text that is shown to people must not hold the password or the signed query of a URL. */
#ifndef PQ_BASE_SECRETS_H
#define PQ_BASE_SECRETS_H

/* Take the user and the query out of each http:// or https:// URL in the text. A URL ends at a
 * space, or at the quote that matches one just before it. */
void pq_hide_secrets(char *text);

#endif
