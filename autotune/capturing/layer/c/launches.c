// A launch follows its plan. The parent is asked only for a new one, and where the plan says so.

#include "layer.h"

// How a kernel's launches are told apart, which the parent may change with each answer.
enum { BY_SCALARS = 1, OTHERS_SHIFT = 1 };  // the higher bits: a plan for all that are still new

typedef struct {
    Word code, device, dimensions, offset[3], global[3], local[3];
} Launch;

static Word key_of(const Launch *launch, const Kernel *kernel, Word rule)
{
    const Word key = hash(0, launch, sizeof *launch);
    return rule & BY_SCALARS ? hash_scalars(key, kernel) : key;
}

static Plan *plan_for(
    const Launch *launch, cl_kernel handle, const Kernel *kernel, cl_command_queue queue,
    Waits *waits)
{
    const Word subject = launch->code ^ launch->device;
    Word rule = recall(RULE, subject), number = recall(PLAN, key_of(launch, kernel, rule));
    if (!number) number = rule >> OTHERS_SHIFT;
    if (number && plans[number].launches < plans[number].ask_after) return &plans[number];

    Question question = ask(LAUNCH);
    say(&question, (Word)handle);
    say(&question, kernel->program);
    say_bytes(&question, launch, sizeof *launch);
    say_arguments(&question, kernel);
    number = answer(&question);
    const Word this_once = hear(&question);  // another plan, if this launch is to be timed apart
    rule = hear(&question);
    if (question.socket < 0) return NULL;
    remember(RULE, subject, rule);
    remember(PLAN, key_of(launch, kernel, rule), number);
    copy_arguments(&question, queue, waits);
    hang_up(&question);
    return &plans[this_once];
}

#define ENQUEUE(offset, global, local, event) \
    CALL(clEnqueueNDRangeKernel, queue, handle, launch->dimensions, offset, global, local, \
         waits->count, waits->list, event)

// Each part waits for the one before. False if the driver refused the first, so that none ran.
static bool launch_parts(
    const Launch *launch, const Part *parts, Word count, cl_kernel handle, cl_command_queue queue,
    Waits *waits, cl_event *event, cl_int *error)
{
    cl_event first = NULL, next;
    for (const Part *part = parts; part < parts + count && !*error; part++) {
        size_t offset[3];
        for (int axis = 0; axis < 3; axis++) offset[axis] = launch->offset[axis] + part->offset[axis];
        *error = ENQUEUE(offset, part->global, part->local[0] ? part->local : NULL, count > 1 ? &next : event);
        if (count == 1 || (*error && !first)) return !*error;
        if (*error && (*error = ENQUEUE(offset, part->global, NULL, &next))) break;
        if (!first) CALL(clRetainEvent, next);
        if (!first) first = next;
        wait_only_for(next, waits);
    }
    if (event && !*error) {
        *event = waits->own;
        waits->own = NULL;
        note_span(first, *event);
    } else {
        CALL(clReleaseEvent, first);
    }
    return true;
}

cl_int on_clEnqueueNDRangeKernel(
    cl_command_queue queue, cl_kernel handle, cl_uint dimensions, const size_t *offset,
    const size_t *global, const size_t *local, cl_uint wait_count, const cl_event *wait_list,
    cl_event *event)
{
    const Kernel *kernel = (Kernel *)recall(KERNEL, (Word)handle);
    Waits waits = {wait_count, wait_list, NULL};
    cl_device_id device;
    Launch launch;
    Plan *plan = NULL;
    if (connected && kernel && global && dimensions >= 1 && dimensions <= 3 &&
        !CALL(clGetCommandQueueInfo, queue, QUEUE_DEVICE, sizeof device, &device, NULL)) {
        launch = (Launch){kernel->code, (Word)device, dimensions};
        for (cl_uint axis = 0; axis < dimensions; axis++) {
            launch.offset[axis] = offset ? offset[axis] : 0;
            launch.global[axis] = global[axis];
            launch.local[axis] = local ? local[axis] : UINT64_MAX;
        }
        plan = plan_for(&launch, handle, kernel, queue, &waits);
    }

    cl_event own_event = NULL;
    if (plan && timing && !event) event = &own_event;
    const Word count = plan ? plan->count : 0;
    cl_int error = 0;
    if (!count || !launch_parts(&launch, plan->parts, count, handle, queue, &waits, event, &error)) {
        // The program gets only the errors of its own launch.
        error = CALL(
            clEnqueueNDRangeKernel, queue, handle, dimensions, offset, global, local, waits.count,
            waits.list, event);
        if (count && !error) plan->count = 0;
    }
    if (plan && !error) plan->launches++;
    if (plan && !error && timing) time_launch(*event, plan);
    if (own_event) on_clReleaseEvent(own_event);
    if (waits.own) CALL(clReleaseEvent, waits.own);
    return error;
}
