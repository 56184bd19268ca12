// Compiles only if the layer's own declarations agree with Khronos's.

#define CL_TARGET_OPENCL_VERSION 300
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <CL/cl_layer.h>

#include "opencl.h"

#define CHECK_CONSTANT(name, value) _Static_assert(name == CL_##name, #name);
#define CHECK_FUNCTION(place, result, name, ...) \
    _Static_assert(offsetof(cl_icd_dispatch, name) == place * sizeof(void *), #name); \
    _Static_assert(_Generic(((cl_icd_dispatch *)0)->name, name##_type *: 1, default: 0), #name);

CONSTANTS(CHECK_CONSTANT)
CALLED(CHECK_FUNCTION)
HOOKED(CHECK_FUNCTION)

#define PLACE(name) (offsetof(cl_icd_dispatch, name) / sizeof(void *))

_Static_assert(DISPATCH_SIZE == PLACE(clCreateImageWithProperties) + 1, "the last hook");
PARENTS_NUMBERS  // which the test fills in from the Python side
