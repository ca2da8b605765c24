#include "io/remote/s3_xml.h"

#include <expat.h>
#include <string.h>

#include "base/memory.h"
#include "io/url.h"

enum { LONGEST_TEXT = 8192 }; /* a key has up to 1,024 bytes, each of which may be escaped */

typedef struct reader {
  XML_Parser parser;
  void (*take)(struct reader *self, const char *name); /* an element, at its end */
  unsigned depth;                                      /* the root's is 1 */
  char text[LONGEST_TEXT + 1];                         /* since the last tag */
  size_t size;
  bool is_short, is_bad;

  pq_s3_fault *fault;
  pq_s3_page *page;
  pq_s3_entry entry; /* the one being read */
  bool has_size, is_listing, is_truncated, is_encoded;
} reader;

static void refuse(reader *self) {
  self->is_bad = true;
  (void)XML_StopParser(self->parser, XML_FALSE);
}

static void start_element(void *context, const XML_Char *name, const XML_Char **attributes) {
  (void)name, (void)attributes;
  reader *self = context;
  self->depth++;
  self->size = 0;
}

static void end_element(void *context, const XML_Char *name) {
  reader *self = context;
  self->text[self->size] = '\0';
  self->take(self, name);
  self->depth--;
  self->size = 0;
}

static void add_text(void *context, const XML_Char *text, int size) {
  reader *self = context;
  if ((size_t)size > LONGEST_TEXT - self->size) {
    refuse(self);
    return;
  }
  memcpy(self->text + self->size, text, (size_t)size);
  self->size += (size_t)size;
}

/* S3 sends no document type, and without one there are no entities to expand. */
static void start_doctype(void *context, const XML_Char *name, const XML_Char *system,
                          const XML_Char *public, int has_subset) {
  (void)name, (void)system, (void)public, (void)has_subset;
  refuse(context);
}

static void parse(reader *self, const char *xml, size_t size) {
  self->parser = XML_ParserCreate(NULL);
  self->is_short = !self->parser;
  if (!self->parser) return;
  XML_SetUserData(self->parser, self);
  XML_SetElementHandler(self->parser, start_element, end_element);
  XML_SetCharacterDataHandler(self->parser, add_text);
  XML_SetStartDoctypeDeclHandler(self->parser, start_doctype);
  self->is_bad |= XML_Parse(self->parser, xml, (int)size, XML_TRUE) != XML_STATUS_OK;
  self->is_short |= XML_GetErrorCode(self->parser) == XML_ERROR_NO_MEMORY;
  XML_ParserFree(self->parser);
}

static void keep(reader *self, const char *text, char **out) {
  pq_free(*out);
  *out = pq_strdup(text);
  self->is_short |= !*out;
}

static void drop_entry(reader *self) {
  pq_free(self->entry.key);
  pq_free(self->entry.etag);
  self->entry = (pq_s3_entry){0};
  self->has_size = false;
}

static void add_entry(reader *self, bool is_object) {
  pq_s3_page *page = self->page;
  if (is_object && !self->entry.etag) keep(self, "", &self->entry.etag);
  if (!self->entry.key || (is_object ? !self->has_size : self->entry.etag != NULL)) {
    refuse(self);
  } else if (pq_grow(&page->entries, &page->capacity, page->count + 1, sizeof self->entry)) {
    page->entries[page->count++] = self->entry;
    self->entry = (pq_s3_entry){0};
  } else {
    self->is_short = true;
  }
}

static void take_field(reader *self, const char *name) {
  const char *at = self->text;
  char etag[PQ_ETAG_SIZE];
  if (strcmp(name, "Key") == 0 || strcmp(name, "Prefix") == 0) {
    keep(self, at, &self->entry.key);
  } else if (strcmp(name, "Size") == 0) {
    self->has_size = pq_take_number(&at, &self->entry.size) && !*at;
  } else if (strcmp(name, "ETag") == 0) {
    pq_header_copy(etag, sizeof etag, at, self->size);
    keep(self, etag, &self->entry.etag);
  }
}

static void take_of_page(reader *self, const char *name) {
  if (self->depth == 1) self->is_listing = strcmp(name, "ListBucketResult") == 0;
  if (self->depth == 3) take_field(self, name);
  if (self->depth != 2) return;
  if (strcmp(name, "Contents") == 0) add_entry(self, true);
  if (strcmp(name, "CommonPrefixes") == 0) add_entry(self, false);
  if (strcmp(name, "IsTruncated") == 0) self->is_truncated = strcmp(self->text, "true") == 0;
  if (strcmp(name, "EncodingType") == 0) self->is_encoded = strcmp(self->text, "url") == 0;
  if (strcmp(name, "NextContinuationToken") == 0 && self->size > 0)
    keep(self, self->text, &self->page->token);
  drop_entry(self);
}

/* Keys are encoded only if the page says so, which it may do after them. */
pq_status pq_s3_page_parse(const char *xml, size_t size, pq_s3_page *out, pq_error *error) {
  *out = (pq_s3_page){0};
  reader self = {.take = take_of_page, .page = out};
  parse(&self, xml, size);
  drop_entry(&self);
  if (self.is_short) return pq_no_memory(error);
  for (size_t i = 0; self.is_encoded && i < out->count; i++)
    self.is_bad |= !pq_percent_decode(out->entries[i].key, true);
  if (self.is_bad || !self.is_listing)
    return pq_fail(error, PQ_IO, "the server's answer is not an S3 listing");
  if (self.is_truncated && !out->token)
    return pq_fail(error, PQ_IO, "the server cut the listing short, and gave no way to go on");
  if (!self.is_truncated) {
    pq_free(out->token);
    out->token = NULL;
  }
  return PQ_OK;
}

void pq_s3_page_free(pq_s3_page *page) {
  for (size_t i = 0; i < page->count; i++) {
    pq_free(page->entries[i].key);
    pq_free(page->entries[i].etag);
  }
  pq_free(page->entries);
  pq_free(page->token);
  *page = (pq_s3_page){0};
}

static void take_of_fault(reader *self, const char *name) {
  if (self->depth != 2 || !pq_aws_is_region(self->text)) return;
  if (strcmp(name, "Code") == 0) memcpy(self->fault->code, self->text, self->size + 1);
  if (strcmp(name, "Region") == 0) memcpy(self->fault->region, self->text, self->size + 1);
}

bool pq_s3_fault_parse(const char *xml, size_t size, pq_s3_fault *out) {
  *out = (pq_s3_fault){0};
  reader self = {.take = take_of_fault, .fault = out};
  parse(&self, xml, size);
  return !self.is_short;
}
