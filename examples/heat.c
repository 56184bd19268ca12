// An ordinary OpenCL program that knows nothing of autotune: heat spreads over a plate.
// Its groups are columns of 16, a size that is legal everywhere and suits no GPU.
//
// Build: cc heat.c -o heat -lOpenCL
// Usage: heat [SIDE STEPS]. It takes the first GPU, or else the first device.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const char *SOURCE =
    "kernel void spread(global const float *old, global float *next, int side) {\n"
    "    const int x = get_global_id(0), y = get_global_id(1), last = side - 1;\n"
    "    const float across = old[y * side + max(x - 1, 0)] + old[y * side + min(x + 1, last)];\n"
    "    const float down = old[max(y - 1, 0) * side + x] + old[min(y + 1, last) * side + x];\n"
    "    next[y * side + x] = (across + down) / 4;\n"
    "}\n";

static void check(cl_int error)
{
    if (error) {
        fprintf(stderr, "OpenCL error %d\n", error);
        exit(1);
    }
}

static cl_device_id find_device(void)
{
    cl_platform_id platforms[16];
    cl_uint count;
    cl_device_id device;
    check(clGetPlatformIDs(16, platforms, &count));
    for (cl_uint index = 0; index < count && index < 16; index++)
        if (!clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_GPU, 1, &device, NULL)) return device;
    check(clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    return device;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    const int side = argc > 2 ? atoi(argv[1]) : 1024, steps = argc > 2 ? atoi(argv[2]) : 100;
    const size_t global[] = {side, side}, local[] = {1, 16}, cells = global[0] * global[1];
    float *plate = malloc(cells * sizeof *plate);
    for (size_t cell = 0; cell < cells; cell++) plate[cell] = cell * 7919 % 1000;

    cl_int error;
    cl_device_id device = find_device();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    check(error);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    check(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel spread = clCreateKernel(program, "spread", NULL);
    cl_mem plates[2];
    for (int index = 0; index < 2; index++)
        plates[index] =
            clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, cells * sizeof *plate, plate, NULL);

    double began = 0;
    for (int step = 0; step <= steps; step++) {
        check(clSetKernelArg(spread, 0, sizeof(cl_mem), &plates[step % 2]));
        check(clSetKernelArg(spread, 1, sizeof(cl_mem), &plates[1 - step % 2]));
        check(clSetKernelArg(spread, 2, sizeof side, &side));
        check(clEnqueueNDRangeKernel(queue, spread, 2, NULL, global, local, 0, NULL, NULL));
        if (step == 0) {  // a driver may compile at the first launch
            check(clFinish(queue));
            began = seconds();
        }
    }
    check(clFinish(queue));
    fprintf(stderr, "%d steps in %.3f s\n", steps, seconds() - began);

    cl_mem result = plates[1 - steps % 2];
    check(clEnqueueReadBuffer(
        queue, result, CL_TRUE, 0, cells * sizeof *plate, plate, 0, NULL, NULL));
    unsigned checksum = 0;
    for (size_t byte = 0; byte < cells * sizeof *plate; byte++)
        checksum = checksum * 31 + ((unsigned char *)plate)[byte];
    printf("checksum %08x\n", checksum);
    free(plate);
}
