/* aws_url S3_URL
 *
 * Prints where a request for it would go under the AWS settings, or what is wrong with those. */
#include <stdio.h>

#include "base/memory.h"
#include "io/remote/aws.h"

int main(int count, char **arguments) {
  if (count != 2) return 2;
  pq_aws aws;
  pq_error error;
  bool is_sound = pq_aws_load(&aws, &error) == PQ_OK;
  char *url = is_sound ? pq_aws_url(&aws, pq_aws_region(&aws), arguments[1], NULL) : NULL;
  int result = puts(url ? url : error.message);
  pq_free(url);
  pq_aws_free(&aws);
  return result < 0;
}
