/* The stand-in for nvCOMP is all in one header. */
#include <nvcomp.h>
