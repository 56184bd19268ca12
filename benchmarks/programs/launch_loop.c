// Prints the nanoseconds that setting three arguments and launching take, at best.
// Usage: COUNT [stub]. With `stub`, the driver's own launch is taken out, as its noise would drown
// the layer's share. It takes the first GPU, or else the first device.

#define CL_TARGET_OPENCL_VERSION 120
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <CL/cl_icd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

static const char *SOURCE =
    "kernel void turn(global const int *in, global int *out, int side) {"
    "    out[get_global_id(1) * side + get_global_id(0)] = in[get_global_id(1) * side + "
    "get_global_id(0)] + 1; }";

static cl_int do_nothing(void) { return 0; }

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int argc, char **argv)
{
    const int count = atoi(argv[1]), side = 256;
    cl_platform_id platforms[16];
    cl_uint known, index = 0;
    cl_device_id device;
    clGetPlatformIDs(16, platforms, &known);
    while (index < known && clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_GPU, 1, &device, NULL))
        index++;
    if (index == known) clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "turn", NULL);
    int *zeros = calloc(side * side, sizeof *zeros);
    cl_mem in =
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, side * side * sizeof *zeros, zeros, NULL);
    cl_mem out =
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, side * side * sizeof *zeros, zeros, NULL);
    if (argc > 2) {
        void **entry = (void **)&(*(cl_icd_dispatch **)queue)->clEnqueueNDRangeKernel;
        mprotect((void *)((uintptr_t)entry & -4096), 4096, PROT_READ | PROT_WRITE);
        *entry = do_nothing;
    }

    const size_t global[] = {side, side}, local[] = {1, 1};
    double best_ns = 1e18;
    for (int done = 0; done < count; done += 100) {
        const double began_ns = now_ns();
        for (int launch = 0; launch < 100; launch++) {
            clSetKernelArg(kernel, 0, sizeof in, &in);
            clSetKernelArg(kernel, 1, sizeof out, &out);
            clSetKernelArg(kernel, 2, sizeof side, &side);
            if (clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, local, 0, NULL, NULL))
                return 1;
        }
        const double took_ns = (now_ns() - began_ns) / 100;
        if (took_ns < best_ns) best_ns = took_ns;
        clFinish(queue);
    }
    printf("%.0f\n", best_ns);
}
