// CLBlast's matrix product, matrix-vector product and axpy, on the first GPU or else the first
// device. Usage: SIDE

#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    const size_t n = atoi(argv[1]), bytes = n * n * sizeof(float);
    cl_platform_id platforms[16];
    cl_uint count, index = 0;
    cl_device_id device;
    clGetPlatformIDs(16, platforms, &count);
    while (index < count && clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_GPU, 1, &device, NULL))
        index++;
    if (index == count) clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, &device, NULL);

    float *host = malloc(bytes);
    unsigned checksum = 0;
    // A second context makes CLBlast load the binaries that it kept from the first.
    for (int round = 0; round < 2; round++) {
        cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
        cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
        for (size_t cell = 0; cell < n * n; cell++) host[cell] = cell * 7919 % 1000 / 1000.0f;
        cl_mem a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, host, NULL);
        cl_mem b = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, host, NULL);
        cl_mem c = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, host, NULL);
        const CLBlastLayout rows = CLBlastLayoutRowMajor;
        const CLBlastTranspose plain = CLBlastTransposeNo;
        for (int turn = 0; turn < 5; turn++)
            if (CLBlastSgemm(
                    rows, plain, plain, n, n, n, 1, a, 0, n, b, 0, n, 0, c, 0, n, &queue, NULL) ||
                CLBlastSgemv(rows, plain, n, n, 1, a, 0, n, b, 0, 1, 0, c, 0, 1, &queue, NULL) ||
                CLBlastSaxpy(n * n, 2, a, 0, 1, c, 0, 1, &queue, NULL))
                return 1;
        clEnqueueReadBuffer(queue, c, CL_TRUE, 0, bytes, host, 0, NULL, NULL);
        for (size_t byte = 0; byte < bytes; byte++)
            checksum = checksum * 31 + ((unsigned char *)host)[byte];
    }
    printf("checksum %08x\n", checksum);
}
