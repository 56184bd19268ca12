// Kernels and their arguments. OpenCL forbids setting one kernel's arguments while another thread
// uses it, so no lock is needed.

#include "layer.h"

static Kernel *kernel_of(cl_kernel handle) { return (Kernel *)recall(KERNEL, (Word)handle); }

static void note_kernel(cl_kernel handle, Word program)
{
    Kernel *kernel = kernel_of(handle);  // an earlier one with the same handle
    for (cl_uint index = 0; kernel && index < kernel->count; index++)
        free(kernel->arguments[index].bytes);
    free(kernel);

    char name[4096];
    cl_uint count = 0;
    const bool known =
        !CALL(clGetKernelInfo, handle, KERNEL_FUNCTION_NAME, sizeof name, name, NULL) &&
        !CALL(clGetKernelInfo, handle, KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    kernel = known ? calloc(1, sizeof(Kernel) + count * sizeof(Argument)) : NULL;
    if (kernel)
        *kernel =
            (Kernel){program, hash(hash(0, name, strlen(name)), &program, sizeof program), count};
    remember(KERNEL, (Word)handle, (Word)kernel);
}

static void note_argument(
    cl_kernel handle, cl_uint index, Kind kind, size_t size, const void *value)
{
    Kernel *kernel = kernel_of(handle);
    if (!kernel || index >= kernel->count) return;
    Argument *argument = &kernel->arguments[index];
    if (!value || argument->size != size || !argument->bytes) {
        free(argument->bytes);
        argument->bytes = value ? malloc(size) : NULL;
    }
    if (argument->bytes) memcpy(argument->bytes, value, size);
    argument->kind = value && !argument->bytes ? UNSET : kind;
    argument->size = size;
}

static Kind kind_of(const Argument *argument)
{
    const bool may_be_handle = argument->kind == VALUE && argument->size == sizeof(void *);
    const Kind object = may_be_handle ? recall(OBJECT, *(uintptr_t *)argument->bytes) : UNSET;
    return object ? object : argument->kind;
}

Word hash_scalars(Word seed, const Kernel *kernel)
{
    for (const Argument *each = kernel->arguments; each < kernel->arguments + kernel->count;
         each++) {
        const Word shape[] = {kind_of(each), each->size};
        seed = hash(seed, shape, sizeof shape);
        if (shape[0] == VALUE) seed = hash(seed, each->bytes, each->size);
    }
    return seed;
}

void say_arguments(Question *question, const Kernel *kernel)
{
    say(question, kernel->count);
    for (const Argument *each = kernel->arguments; each < kernel->arguments + kernel->count;
         each++) {
        say(question, kind_of(each));
        say(question, each->size);
        say_bytes(question, each->bytes, each->size);
    }
}

cl_kernel on_clCreateKernel(cl_program program, const char *name, cl_int *error)
{
    cl_kernel handle = CALL(clCreateKernel, program, name, error);
    if (handle) note_kernel(handle, recall(PROGRAM, (Word)program));
    return handle;
}

cl_int on_clCreateKernelsInProgram(
    cl_program program, cl_uint room, cl_kernel *handles, cl_uint *count)
{
    cl_uint own_count = 0;
    if (!count) count = &own_count;
    const cl_int error = CALL(clCreateKernelsInProgram, program, room, handles, count);
    for (cl_uint index = 0; !error && handles && index < *count; index++)
        note_kernel(handles[index], recall(PROGRAM, (Word)program));
    return error;
}

cl_kernel on_clCloneKernel(cl_kernel original, cl_int *error)
{
    cl_kernel handle = CALL(clCloneKernel, original, error);
    const Kernel *kernel = kernel_of(original);
    if (handle) note_kernel(handle, kernel ? kernel->program : 0);
    for (cl_uint index = 0; handle && kernel && index < kernel->count; index++) {
        const Argument *each = &kernel->arguments[index];
        note_argument(handle, index, each->kind, each->size, each->bytes);
    }
    return handle;
}

cl_int on_clSetKernelArg(cl_kernel handle, cl_uint index, size_t size, const void *value)
{
    const cl_int error = CALL(clSetKernelArg, handle, index, size, value);
    if (!error) note_argument(handle, index, value ? VALUE : NO_VALUE, size, value);
    return error;
}

cl_int on_clSetKernelArgSVMPointer(cl_kernel handle, cl_uint index, const void *pointer)
{
    const cl_int error = CALL(clSetKernelArgSVMPointer, handle, index, pointer);
    if (!error) note_argument(handle, index, SVM, 0, NULL);
    return error;
}
