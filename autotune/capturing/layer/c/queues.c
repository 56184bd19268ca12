// To time launches every queue profiles, which a program that did not ask must not see.

#include "layer.h"

enum { MOST_PROPERTIES = 32 };

// What a program asked for, where it was given more.
typedef struct {
    size_t size;
    cl_ulong list[MOST_PROPERTIES];
} Properties;

static const Properties *hidden(cl_command_queue queue)
{
    return (Properties *)recall(QUEUE, (Word)queue);
}

static cl_command_queue hide(cl_command_queue queue, const Properties *asked)
{
    if (!queue) return NULL;
    Properties *kept = asked ? malloc(sizeof *kept) : NULL;
    if (kept) *kept = *asked;
    free((void *)hidden(queue));
    remember(QUEUE, (Word)queue, (Word)kept);
    return queue;
}

cl_command_queue on_clCreateCommandQueue(
    cl_context context, cl_device_id device, cl_ulong flags, cl_int *error)
{
    const cl_ulong added = timing ? QUEUE_PROFILING_ENABLE & ~flags : 0;
    cl_command_queue queue = CALL(clCreateCommandQueue, context, device, flags | added, error);
    return hide(queue, added ? &(Properties){0} : NULL);
}

cl_command_queue on_clCreateCommandQueueWithProperties(
    cl_context context, cl_device_id device, const cl_ulong *list, cl_int *error)
{
    size_t count = 0, flags = 0;  // the list holds names and values in turn, and ends with 0
    while (list && list[count]) count += 2;
    while (flags < count && list[flags] != QUEUE_PROPERTIES) flags += 2;
    if (!timing || count + 3 > MOST_PROPERTIES ||
        (flags < count && list[flags + 1] & QUEUE_PROFILING_ENABLE))
        return hide(CALL(clCreateCommandQueueWithProperties, context, device, list, error), NULL);

    Properties asked = {list ? (count + 1) * sizeof *list : 0};
    if (list) memcpy(asked.list, list, asked.size);
    Properties given = asked;
    given.list[flags] = QUEUE_PROPERTIES;
    given.list[flags + 1] |= QUEUE_PROFILING_ENABLE;
    return hide(
        CALL(clCreateCommandQueueWithProperties, context, device, given.list, error), &asked);
}

cl_int on_clGetCommandQueueInfo(
    cl_command_queue queue, cl_uint name, size_t room, void *value, size_t *size)
{
    const Properties *asked = hidden(queue);
    if (asked && name == QUEUE_PROPERTIES_ARRAY) {
        const cl_int unsupported = CALL(clGetCommandQueueInfo, queue, name, 0, NULL, &(size_t){0});
        if (unsupported || (value && room < asked->size)) return INVALID_VALUE;
        if (value) memcpy(value, asked->list, asked->size);
        if (size) *size = asked->size;
        return 0;
    }
    const cl_int error = CALL(clGetCommandQueueInfo, queue, name, room, value, size);
    if (asked && name == QUEUE_PROPERTIES && value && !error)
        *(cl_ulong *)value &= ~QUEUE_PROFILING_ENABLE;
    return error;
}

bool hides_profiling(cl_command_queue queue) { return hidden(queue); }
