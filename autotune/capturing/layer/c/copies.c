// Copies a launch's buffers and images into a file that the parent has made room in.
//
// Nothing blocks, as the launch may wait for a user event. Each command waits for the one before,
// and the launch for the last, which also keeps the order on an out-of-order queue.

#include <sys/mman.h>

#include "layer.h"

typedef struct {
    Word finished, size;
} Header;  // the start of the file

// `region` is all 0 for a buffer. `staged` is for memory that the host may not read.
typedef struct {
    cl_mem memory;
    size_t start, size, region[3];
    bool staged;
} Order;

static const size_t origin[3];

void wait_only_for(cl_event event, Waits *waits)
{
    if (waits->own) CALL(clReleaseEvent, waits->own);
    *waits = (Waits){1, &waits->own, event};
}

static bool chain(cl_int error, const cl_event *event, Waits *waits)
{
    if (!error) wait_only_for(*event, waits);
    return !error;
}

#define ENQUEUE(name, ...) \
    chain(CALL(name, queue, __VA_ARGS__, waits->count, waits->list, &event), &event, waits)

static cl_mem new_buffer(cl_command_queue queue, size_t size, void *contents)
{
    cl_context context;
    if (CALL(clGetCommandQueueInfo, queue, QUEUE_CONTEXT, sizeof context, &context, NULL))
        return NULL;
    return CALL(clCreateBuffer, context, contents ? MEM_COPY_HOST_PTR : 0, size, contents, NULL);
}

static bool copy(const Order *order, char *to, cl_command_queue queue, Waits *waits)
{
    cl_event event;
    if (!order->staged && order->region[0])
        return ENQUEUE(clEnqueueReadImage, order->memory, false, origin, order->region, 0, 0, to);
    if (!order->staged)
        return ENQUEUE(clEnqueueReadBuffer, order->memory, false, 0, order->size, to);
    cl_mem stage = new_buffer(queue, order->size, NULL);
    if (!stage) return false;
    bool done =
        order->region[0]
            ? ENQUEUE(clEnqueueCopyImageToBuffer, order->memory, stage, origin, order->region, 0)
            : ENQUEUE(clEnqueueCopyBuffer, order->memory, stage, 0, 0, order->size);
    done = done && ENQUEUE(clEnqueueReadBuffer, stage, false, 0, order->size, to);
    CALL(clReleaseMemObject, stage);
    return done;
}

// By a command rather than a callback, which a program that ends at once would not wait for.
static void mark_finished(Header *header, cl_command_queue queue, Waits *waits)
{
    cl_event event;
    Word yes = true;
    cl_mem flag = new_buffer(queue, sizeof yes, &yes);
    if (!flag) return;
    ENQUEUE(clEnqueueReadBuffer, flag, false, 0, sizeof yes, &header->finished);
    CALL(clReleaseMemObject, flag);
}

static void unmap(cl_event event, cl_int status, void *header)
{
    munmap(header, ((Header *)header)->size);
}

void copy_arguments(Question *question, cl_command_queue queue, Waits *waits)
{
    size_t size;
    char *map = hear_file(question, &size);
    if (!map) return;
    ((Header *)map)->size = size;

    bool complete = true;
    for (Word left = hear(question); left && complete; left--) {
        Order order = {(cl_mem)hear(question)};
        order.start = hear(question);
        order.size = hear(question);
        for (int axis = 0; axis < 3; axis++) order.region[axis] = hear(question);
        order.staged = hear(question);
        complete = question->socket >= 0 && copy(&order, map + order.start, queue, waits);
    }
    if (complete && question->socket >= 0) mark_finished((Header *)map, queue, waits);
    if (waits->own)
        CALL(clSetEventCallback, waits->own, COMPLETE, unmap, map);
    else
        munmap(map, size);
}
