// Does what real programs do, and prints checksums. Usage: exercise BINARY_CACHE_FILE
// Every kernel is blind and has a name of its own, so that a test can tell which were seen.

#define CL_TARGET_OPENCL_VERSION 300
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(call) \
    if (call) fprintf(stderr, "line %d failed\n", __LINE__), exit(1)
#define ADDING(name) "kernel void " #name "(global int *a, int n) { a[get_global_id(0)] += n; }"

enum { SIDE = 16, COUNT = SIDE * SIDE, BYTES = COUNT * sizeof(int), THREADS = 4 };

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static int ramp[4 * COUNT];

static cl_program source(const char *text)
{
    return clCreateProgramWithSource(context, 1, &text, NULL, NULL);
}

static cl_program built(cl_program program)
{
    MUST(clBuildProgram(program, 0, NULL, "-DONE=1", NULL, NULL));
    return program;
}

static cl_kernel only_kernel(cl_program program)
{
    cl_kernel kernel;
    MUST(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    return kernel;
}

static cl_mem new_ramp(cl_mem_flags flags, size_t bytes)
{
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR | flags, bytes, ramp, NULL);
}

static void add(
    cl_command_queue on, cl_kernel kernel, cl_mem memory, const cl_event *after, cl_event *event)
{
    int amount = 3;
    MUST(clSetKernelArg(kernel, 0, sizeof memory, &memory));
    MUST(clSetKernelArg(kernel, 1, sizeof amount, &amount));
    amount = 1000;  // a value counts as it was when it was set
    MUST(clEnqueueNDRangeKernel(
        on, kernel, 1, NULL, &(size_t){COUNT}, &(size_t){1}, !!after, after, event));
}

static unsigned checksum(cl_command_queue on, cl_mem memory)
{
    unsigned values[COUNT], sum = 0;
    cl_mem readable = new_ramp(0, BYTES);
    MUST(clFinish(on));
    MUST(clEnqueueCopyBuffer(on, memory, readable, 0, 0, BYTES, 0, NULL, NULL));
    MUST(clFinish(on));
    MUST(clEnqueueReadBuffer(on, readable, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    clReleaseMemObject(readable);
    for (int index = 0; index < COUNT; index++) sum = sum * 31 + values[index];
    return sum;
}

static void add_and_print(cl_kernel kernel, cl_mem memory)
{
    add(queue, kernel, memory, NULL, NULL);
    printf("%08x\n", checksum(queue, memory));
}

static void images(void)
{
    cl_kernel kernel = only_kernel(built(source(
        "kernel void images(read_only image2d_t in, sampler_t sampler, global int *out, global int "
        "*none) {"
        "    const int2 at = (int2)(get_global_id(0), get_global_id(1));"
        "    out[at.y * 16 + at.x] = read_imagei(in, sampler, at + ONE).y + !none; }")));
    const cl_image_format format = {CL_RGBA, CL_SIGNED_INT32};
    cl_mem image =
        clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &format, SIDE, SIDE, 0, ramp, NULL);
    cl_sampler sampler =
        clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, NULL);
    cl_mem out = new_ramp(0, BYTES);
    MUST(
        clSetKernelArg(kernel, 0, sizeof image, &image) ||
        clSetKernelArg(kernel, 1, sizeof sampler, &sampler));
    MUST(
        clSetKernelArg(kernel, 2, sizeof out, &out) ||
        clSetKernelArg(kernel, 3, sizeof(cl_mem), NULL));
    MUST(clEnqueueNDRangeKernel(
        queue, kernel, 2, NULL, (size_t[]){SIDE, SIDE}, NULL, 0, NULL, NULL));
    printf("%08x\n", checksum(queue, out));
}

static void gated(void)
{
    const cl_queue_properties unordered[] = {
        CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_command_queue on = clCreateCommandQueueWithProperties(context, device, unordered, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), written, launched;
    cl_mem memory = new_ramp(0, BYTES);
    MUST(clEnqueueWriteBuffer(on, memory, CL_FALSE, 0, BYTES, ramp + 7, 1, &gate, &written));
    add(on, only_kernel(built(source(ADDING(gated)))), memory, &written, &launched);
    MUST(clSetUserEventStatus(gate, CL_COMPLETE));
    printf("%08x\n", checksum(on, memory));

    cl_ulong value, list[8];
    size_t size = 0;
    MUST(clGetCommandQueueInfo(on, CL_QUEUE_PROPERTIES, sizeof value, &value, NULL));
    MUST(clGetCommandQueueInfo(on, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size));
    printf("properties %d, %zu, %d; ", (int)value, size, (int)list[1]);
    printf(
        "profile %d\n",
        clGetEventProfilingInfo(launched, CL_PROFILING_COMMAND_END, sizeof value, &value, NULL));
}

static void *in_thread(void *program)
{
    cl_command_queue on = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem memory = new_ramp(0, BYTES);
    for (int turn = 0; turn < 50; turn++) {
        cl_kernel kernel = clCreateKernel(program, "threads", NULL);
        add(on, kernel, memory, NULL, NULL);
        clFinish(on);
        clReleaseKernel(kernel);
    }
    return (void *)(size_t)checksum(on, memory);
}

static void threads(void)
{
    cl_program program = built(source(ADDING(threads)));
    pthread_t all[THREADS];
    void *sum;
    for (int index = 0; index < THREADS; index++)
        pthread_create(&all[index], NULL, in_thread, program);
    for (int index = 0; index < THREADS; index++)
        pthread_join(all[index], &sum), printf("%p\n", sum);
}

static cl_program linked(void)
{
    cl_program header = source("#pragma once\nint scaled(int n);"),
               units[] = {
                   source(
                       "#include \"own/scale.h\"\nstatic int own(void) { return FACTOR; } int "
                       "scaled(int n) { return own() * n; }"),
                   source(
                       "#include \"own/scale.h\"\nstatic int own(void) { return FACTOR; }\n"
                       "kernel void linked(global int *a, int n) { a[get_global_id(0)] += "
                       "scaled(n) + own(); }")};
    const char *path = "own/scale.h", *options[] = {"-DFACTOR=2", "-DFACTOR=5"};
    for (int index = 0; index < 2; index++)
        MUST(
            clCompileProgram(units[index], 0, NULL, options[index], 1, &header, &path, NULL, NULL));
    return clLinkProgram(context, 0, NULL, "", 2, units, NULL, NULL, NULL);
}

static cl_program cached(const char *path)
{
    static unsigned char binary[1 << 22], *start = binary;
    size_t size;
    FILE *file = fopen(path, "rb");
    if (file) {
        size = fread(binary, 1, sizeof binary, file);
        return built(clCreateProgramWithBinary(
            context, 1, &device, &size, (const unsigned char **)&start, NULL, NULL));
    }
    cl_program program = built(source(ADDING(cached)));
    MUST(
        clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL) ||
        size > sizeof binary);
    MUST(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, &start, NULL));
    fwrite(binary, 1, size, file = fopen(path, "wb"));
    fclose(file);
    return program;
}

int main(int argc, char **argv)
{
    cl_platform_id platforms[8];
    cl_uint count;
    MUST(clGetPlatformIDs(8, platforms, &count));
    for (cl_uint index = 0; index < count; index++) {
        char name[256];
        MUST(clGetPlatformInfo(platforms[index], CL_PLATFORM_NAME, sizeof name, name, NULL));
        puts(name);
        if (!device) clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_GPU, 1, &device, NULL);
    }
    if (!device) MUST(clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    for (int index = 0; index < 4 * COUNT; index++) ramp[index] = index;

    images();
    gated();
    threads();
    const cl_buffer_region second = {BYTES, BYTES};
    cl_mem part =
        clCreateSubBuffer(new_ramp(0, 4 * BYTES), 0, CL_BUFFER_CREATE_TYPE_REGION, &second, NULL);
    add_and_print(only_kernel(built(source(ADDING(part)))), part);
    add_and_print(
        only_kernel(built(source(ADDING(hidden)))), new_ramp(CL_MEM_HOST_NO_ACCESS, BYTES));
    add_and_print(only_kernel(linked()), new_ramp(0, BYTES));
    add_and_print(only_kernel(cached(argv[1])), new_ramp(0, BYTES));

    cl_kernel original = only_kernel(built(source(ADDING(cloned))));
    cl_mem memory = new_ramp(0, BYTES);
    MUST(
        clSetKernelArg(original, 0, sizeof memory, &memory) ||
        clSetKernelArg(original, 1, sizeof(int), &(int){3}));
    cl_kernel clone = clCloneKernel(original, NULL);
    MUST(clEnqueueNDRangeKernel(
        queue, clone, 1, NULL, &(size_t){COUNT}, &(size_t){1}, 0, NULL, NULL));
    printf("%08x; ", checksum(queue, memory));
    printf(
        "illegal %d\n", clEnqueueNDRangeKernel(
                            queue, clone, 1, NULL, &(size_t){COUNT}, &(size_t){7}, 0, NULL, NULL));
}
