// Times launches, and lets the event of a split launch's last part stand for all its parts.

#include <unistd.h>

#include "layer.h"

enum { LONGEST_WAIT_MS = 200 };

typedef struct { cl_event first; atomic_int holders; } Span;  // kept under the last event

static atomic_long untimed;

static Span *span_of(cl_event event) { return (Span *)recall(SPAN, (Word)event); }

// Takes over a reference to `first`.
void note_span(cl_event first, cl_event last)
{
    Span *span = malloc(sizeof *span);
    if (span) *span = (Span){first, 1};
    remember(SPAN, (Word)last, (Word)span);
}

cl_int on_clRetainEvent(cl_event event)
{
    Span *span = span_of(event);
    if (span) span->holders++;
    return CALL(clRetainEvent, event);
}

cl_int on_clReleaseEvent(cl_event event)
{
    Span *span = span_of(event);
    if (span && --span->holders == 0) {
        remember(SPAN, (Word)event, 0);
        CALL(clReleaseEvent, span->first);
        free(span);
    }
    return CALL(clReleaseEvent, event);
}

static cl_int profile(cl_event event, cl_uint name, size_t room, void *value, size_t *size)
{
    const cl_int error = CALL(clGetEventProfilingInfo, event, name, room, value, size);
    const Span *span = span_of(event);
    if (error || !span || name > PROFILING_COMMAND_START) return error;
    return CALL(clGetEventProfilingInfo, span->first, name, room, value, size);
}

cl_int on_clGetEventProfilingInfo(
    cl_event event, cl_uint name, size_t room, void *value, size_t *size)
{
    cl_command_queue queue = NULL;
    if (timing) CALL(clGetEventInfo, event, EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
    if (hides_profiling(queue)) return PROFILING_INFO_NOT_AVAILABLE;
    return profile(event, name, room, value, size);
}

static void add_time(cl_event event, cl_int status, void *data)
{
    Plan *plan = data;
    cl_ulong start, end;
    if (status == COMPLETE && !profile(event, PROFILING_COMMAND_START, sizeof start, &start, NULL) &&
        !profile(event, PROFILING_COMMAND_END, sizeof end, &end, NULL) && end >= start) {
        plan->total_ns += end - start;
        plan->timed++;
    }
    on_clReleaseEvent(event);
    untimed--;
}

void time_launch(cl_event event, Plan *plan)
{
    untimed++;
    on_clRetainEvent(event);  // Intel's runtime forgets the times of one that nobody holds
    if (CALL(clSetEventCallback, event, COMPLETE, add_time, plan)) add_time(event, -1, plan);
}

// A driver may call back some time after the program has seen the launch end.
void await_timings(void)
{
    for (int waited_ms = 0; untimed && waited_ms < LONGEST_WAIT_MS; waited_ms++) usleep(1000);
}
