// The little of OpenCL that the layer needs, so that it builds without Khronos's headers.
// tests/capturing/layer/check_declarations.c compares all of it with them.

#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef uint64_t cl_ulong;
typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_sampler *cl_sampler;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_event *cl_event;
typedef struct _cl_image_format cl_image_format;
typedef struct _cl_image_desc cl_image_desc;
typedef void OnBuilt(cl_program, void *);
typedef void OnDestroyed(cl_mem, void *);
typedef void OnEvent(cl_event, cl_int, void *);

// Named as in OpenCL, without the CL_.
#define CONSTANTS(X) \
    X(COMPLETE, 0) X(PROFILING_INFO_NOT_AVAILABLE, -7) \
    X(INVALID_VALUE, -30) X(INVALID_BINARY, -42) X(PLATFORM_VERSION, 0x0901) \
    X(QUEUE_CONTEXT, 0x1090) X(QUEUE_DEVICE, 0x1091) X(QUEUE_PROPERTIES, 0x1093) \
    X(QUEUE_PROPERTIES_ARRAY, 0x1098) X(QUEUE_PROFILING_ENABLE, 2) X(MEM_COPY_HOST_PTR, 32) \
    X(PROGRAM_BINARY_SIZES, 0x1165) X(PROGRAM_BINARIES, 0x1166) \
    X(KERNEL_FUNCTION_NAME, 0x1190) X(KERNEL_NUM_ARGS, 0x1191) X(EVENT_COMMAND_QUEUE, 0x11D0) \
    X(PROFILING_COMMAND_START, 0x1282) X(PROFILING_COMMAND_END, 0x1283) \
    X(LAYER_API_VERSION, 0x4240) X(LAYER_API_VERSION_100, 100)

#define INFO cl_uint, size_t, void *, size_t *
#define EVENTS cl_uint, const cl_event *, cl_event *
#define SIZE const size_t *

// A function's place in the dispatch table, its result, its name and its parameters.
#define CALLED(X) \
    X(1, cl_int, clGetPlatformInfo, cl_platform_id, INFO) \
    X(18, cl_int, clReleaseMemObject, cl_mem) \
    X(29, cl_int, clReleaseProgram, cl_program) \
    X(39, cl_int, clGetKernelInfo, cl_kernel, INFO) \
    X(40, cl_int, clGetKernelWorkGroupInfo, cl_kernel, cl_device_id, INFO) \
    X(42, cl_int, clGetEventInfo, cl_event, INFO) \
    X(48, cl_int, clEnqueueReadBuffer, cl_command_queue, cl_mem, cl_uint, size_t, size_t, void *, \
      EVENTS) \
    X(50, cl_int, clEnqueueCopyBuffer, cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, \
      EVENTS) \
    X(51, cl_int, clEnqueueReadImage, cl_command_queue, cl_mem, cl_uint, SIZE, SIZE, size_t, \
      size_t, void *, EVENTS) \
    X(54, cl_int, clEnqueueCopyImageToBuffer, cl_command_queue, cl_mem, cl_mem, SIZE, SIZE, \
      size_t, EVENTS) \
    X(81, cl_int, clSetEventCallback, cl_event, cl_int, OnEvent *, void *) \
    X(83, cl_int, clSetMemObjectDestructorCallback, cl_mem, OnDestroyed *, void *)

#define HOOKED(X) \
    X(9, cl_command_queue, clCreateCommandQueue, cl_context, cl_device_id, cl_ulong, cl_int *) \
    X(12, cl_int, clGetCommandQueueInfo, cl_command_queue, INFO) \
    X(14, cl_mem, clCreateBuffer, cl_context, cl_ulong, size_t, void *, cl_int *) \
    X(15, cl_mem, clCreateImage2D, cl_context, cl_ulong, const cl_image_format *, size_t, size_t, \
      size_t, void *, cl_int *) \
    X(16, cl_mem, clCreateImage3D, cl_context, cl_ulong, const cl_image_format *, size_t, size_t, \
      size_t, size_t, size_t, void *, cl_int *) \
    X(22, cl_sampler, clCreateSampler, cl_context, cl_uint, cl_uint, cl_uint, cl_int *) \
    X(26, cl_program, clCreateProgramWithSource, cl_context, cl_uint, const char **, SIZE, \
      cl_int *) \
    X(27, cl_program, clCreateProgramWithBinary, cl_context, cl_uint, const cl_device_id *, SIZE, \
      const unsigned char **, cl_int *, cl_int *) \
    X(30, cl_int, clBuildProgram, cl_program, cl_uint, const cl_device_id *, const char *, \
      OnBuilt *, void *) \
    X(32, cl_int, clGetProgramInfo, cl_program, INFO) \
    X(34, cl_kernel, clCreateKernel, cl_program, const char *, cl_int *) \
    X(35, cl_int, clCreateKernelsInProgram, cl_program, cl_uint, cl_kernel *, cl_uint *) \
    X(38, cl_int, clSetKernelArg, cl_kernel, cl_uint, size_t, const void *) \
    X(43, cl_int, clRetainEvent, cl_event) \
    X(44, cl_int, clReleaseEvent, cl_event) \
    X(45, cl_int, clGetEventProfilingInfo, cl_event, INFO) \
    X(59, cl_int, clEnqueueNDRangeKernel, cl_command_queue, cl_kernel, cl_uint, SIZE, SIZE, SIZE, \
      EVENTS) \
    X(82, cl_mem, clCreateSubBuffer, cl_mem, cl_ulong, cl_uint, const void *, cl_int *) \
    X(96, cl_mem, clCreateImage, cl_context, cl_ulong, const cl_image_format *, \
      const cl_image_desc *, void *, cl_int *) \
    X(97, cl_program, clCreateProgramWithBuiltInKernels, cl_context, cl_uint, \
      const cl_device_id *, const char *, cl_int *) \
    X(98, cl_int, clCompileProgram, cl_program, cl_uint, const cl_device_id *, const char *, \
      cl_uint, const cl_program *, const char **, OnBuilt *, void *) \
    X(99, cl_program, clLinkProgram, cl_context, cl_uint, const cl_device_id *, const char *, \
      cl_uint, const cl_program *, OnBuilt *, void *, cl_int *) \
    X(123, cl_command_queue, clCreateCommandQueueWithProperties, cl_context, cl_device_id, \
      const cl_ulong *, cl_int *) \
    X(133, cl_sampler, clCreateSamplerWithProperties, cl_context, const cl_ulong *, cl_int *) \
    X(134, cl_int, clSetKernelArgSVMPointer, cl_kernel, cl_uint, const void *) \
    X(137, cl_kernel, clCloneKernel, cl_kernel, cl_int *) \
    X(138, cl_program, clCreateProgramWithIL, cl_context, const void *, size_t, cl_int *) \
    X(146, cl_mem, clCreateBufferWithProperties, cl_context, const cl_ulong *, cl_ulong, size_t, \
      void *, cl_int *) \
    X(147, cl_mem, clCreateImageWithProperties, cl_context, const cl_ulong *, cl_ulong, \
      const cl_image_format *, const cl_image_desc *, void *, cl_int *)

enum { DISPATCH_SIZE = 148 };

#define DECLARE_CONSTANT(name, value) enum { name = value };
#define DECLARE_FUNCTION(place, result, name, ...) \
    typedef result name##_type(__VA_ARGS__); \
    enum { name##_place = place };

CONSTANTS(DECLARE_CONSTANT)
CALLED(DECLARE_FUNCTION)
HOOKED(DECLARE_FUNCTION)
