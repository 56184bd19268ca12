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

cl_int on_clEnqueueNDRangeKernel(
    cl_command_queue queue, cl_kernel handle, cl_uint dimensions, const size_t *offset,
    const size_t *global, const size_t *local, cl_uint wait_count, const cl_event *wait_list,
    cl_event *event)
{
    const Kernel *kernel = (Kernel *)recall(KERNEL, (Word)handle);
    Waits waits = {wait_count, wait_list, NULL};
    cl_device_id device;
    Plan *plan = NULL;
    if (connected && kernel && global && dimensions >= 1 && dimensions <= 3 &&
        !CALL(clGetCommandQueueInfo, queue, QUEUE_DEVICE, sizeof device, &device, NULL)) {
        Launch launch = {kernel->code, (Word)device, dimensions};
        for (cl_uint axis = 0; axis < dimensions; axis++) {
            launch.offset[axis] = offset ? offset[axis] : 0;
            launch.global[axis] = global[axis];
            launch.local[axis] = local ? local[axis] : UINT64_MAX;
        }
        plan = plan_for(&launch, handle, kernel, queue, &waits);
    }

    cl_event own_event = NULL;
    if (plan && timing && !event) event = &own_event;
#define LAUNCH_WITH(size) \
    CALL( \
        clEnqueueNDRangeKernel, queue, handle, dimensions, offset, global, size, waits.count, \
        waits.list, event)
    const bool changed = plan && plan->changed;
    cl_int error = LAUNCH_WITH(!changed ? local : plan->local[0] ? plan->local : NULL);
    // The program gets only the errors of its own launch.
    if (error && changed && !(error = LAUNCH_WITH(local))) plan->changed = false;
    if (plan && !error) plan->launches++;
    if (plan && !error && timing) time_launch(*event, plan);
    if (own_event) CALL(clReleaseEvent, own_event);
    if (waits.own) CALL(clReleaseEvent, waits.own);
    return error;
}
