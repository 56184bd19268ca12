// Notes what kind of thing each new handle is. A kernel's argument shows only as eight bytes.

#include "layer.h"

static void forget(cl_mem memory, void *nothing) { remember(OBJECT, (Word)memory, UNSET); }

static void *note(Table table, Word value, void *handle)
{
    // A scalar that happens to equal a dead handle must not be copied as if it were memory.
    if (handle && timing && value == MEMORY)
        CALL(clSetMemObjectDestructorCallback, handle, forget, NULL);
    if (handle) remember(table, (Word)handle, value);
    return handle;
}

#define MADE(table, value, name, ...) { return note(table, value, CALL(name, __VA_ARGS__)); }

cl_mem on_clCreateBuffer(cl_context a, cl_ulong b, size_t c, void *d, cl_int *e)
MADE(OBJECT, MEMORY, clCreateBuffer, a, b, c, d, e)

cl_mem on_clCreateBufferWithProperties(
    cl_context a, const cl_ulong *b, cl_ulong c, size_t d, void *e, cl_int *f)
MADE(OBJECT, MEMORY, clCreateBufferWithProperties, a, b, c, d, e, f)

cl_mem on_clCreateSubBuffer(cl_mem a, cl_ulong b, cl_uint c, const void *d, cl_int *e)
MADE(OBJECT, MEMORY, clCreateSubBuffer, a, b, c, d, e)

cl_mem on_clCreateImage(
    cl_context a, cl_ulong b, const cl_image_format *c, const cl_image_desc *d, void *e, cl_int *f)
MADE(OBJECT, MEMORY, clCreateImage, a, b, c, d, e, f)

cl_mem on_clCreateImageWithProperties(
    cl_context a, const cl_ulong *b, cl_ulong c, const cl_image_format *d, const cl_image_desc *e,
    void *f, cl_int *g)
MADE(OBJECT, MEMORY, clCreateImageWithProperties, a, b, c, d, e, f, g)

cl_mem on_clCreateImage2D(
    cl_context a, cl_ulong b, const cl_image_format *c, size_t d, size_t e, size_t f, void *g,
    cl_int *h)
MADE(OBJECT, MEMORY, clCreateImage2D, a, b, c, d, e, f, g, h)

cl_mem on_clCreateImage3D(
    cl_context a, cl_ulong b, const cl_image_format *c, size_t d, size_t e, size_t f, size_t g,
    size_t h, void *i, cl_int *j)
MADE(OBJECT, MEMORY, clCreateImage3D, a, b, c, d, e, f, g, h, i, j)

cl_sampler on_clCreateSampler(cl_context a, cl_uint b, cl_uint c, cl_uint d, cl_int *e)
MADE(OBJECT, SAMPLER, clCreateSampler, a, b, c, d, e)

cl_sampler on_clCreateSamplerWithProperties(cl_context a, const cl_ulong *b, cl_int *c)
MADE(OBJECT, SAMPLER, clCreateSamplerWithProperties, a, b, c)

// These programs have no source, and must not pass for an earlier one with the same handle.

cl_program on_clCreateProgramWithIL(cl_context a, const void *b, size_t c, cl_int *d)
MADE(PROGRAM, 0, clCreateProgramWithIL, a, b, c, d)

cl_program on_clCreateProgramWithBuiltInKernels(
    cl_context a, cl_uint b, const cl_device_id *c, const char *d, cl_int *e)
MADE(PROGRAM, 0, clCreateProgramWithBuiltInKernels, a, b, c, d, e)
