// The kernels, compiled for any processor.
#include "compiler.h"
#include "vector_portable.h"
#include "kernels.h"

const struct instruction_set circletool_portable = {"portable", LANES, DOT_DEPTH, sizeof(padded_t), PADDED_OFFSET, run};
