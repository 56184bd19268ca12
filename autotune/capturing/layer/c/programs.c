// Tells the parent what each program is made of. It answers with a number, or 0 for an unknown one.

#include "layer.h"

static Word number_of(cl_program program) { return recall(PROGRAM, (Word)program); }

cl_program on_clCreateProgramWithSource(
    cl_context context, cl_uint count, const char **texts, const size_t *sizes, cl_int *error)
{
    cl_program program = CALL(clCreateProgramWithSource, context, count, texts, sizes, error);
    if (!program) return NULL;
    Question question = ask(SOURCE);
    say(&question, count);
    for (cl_uint index = 0; index < count; index++)
        say_bytes(
            &question, texts[index], sizes && sizes[index] ? sizes[index] : strlen(texts[index]));
    remember(PROGRAM, (Word)program, last_answer(&question));
    return program;
}

cl_program on_clCreateProgramWithBinary(
    cl_context context, cl_uint count, const cl_device_id *devices, const size_t *sizes,
    const unsigned char **binaries, cl_int *statuses, cl_int *error)
{
    cl_program program =
        CALL(clCreateProgramWithBinary, context, count, devices, sizes, binaries, statuses, error);
    if (!program) return NULL;
    Question question = ask(BINARY);
    say(&question, count);
    for (cl_uint index = 0; index < count; index++)
        say_bytes(&question, binaries[index], sizes[index]);
    remember(PROGRAM, (Word)program, answer(&question));
    const bool refused = hear(&question);
    hang_up(&question);
    if (!refused) return program;
    CALL(clReleaseProgram, program);
    for (cl_uint index = 0; statuses && index < count; index++) statuses[index] = INVALID_BINARY;
    if (error) *error = INVALID_BINARY;
    return NULL;
}

// This comes before the driver's work, whose callback may already make kernels.
static void tell_compile(
    cl_program program, const char *options, cl_uint count, const cl_program *headers,
    const char **names)
{
    Question question = ask(COMPILE);
    say(&question, number_of(program));
    say_text(&question, options);
    say(&question, headers && names ? count : 0);
    for (cl_uint index = 0; headers && names && index < count; index++) {
        say_text(&question, names[index]);
        say(&question, number_of(headers[index]));
    }
    remember(PROGRAM, (Word)program, last_answer(&question));
}

// A build that is refused may leave the earlier one in place.
static cl_int undo_on(cl_int error, cl_program program, Word earlier)
{
    if (error) remember(PROGRAM, (Word)program, earlier);
    return error;
}

cl_int on_clBuildProgram(
    cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
    OnBuilt *callback, void *data)
{
    const Word earlier = number_of(program);
    tell_compile(program, options, 0, NULL, NULL);
    const cl_int error = CALL(clBuildProgram, program, count, devices, options, callback, data);
    return undo_on(error, program, earlier);
}

cl_int on_clCompileProgram(
    cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
    cl_uint header_count, const cl_program *headers, const char **names, OnBuilt *callback,
    void *data)
{
    const Word earlier = number_of(program);
    tell_compile(program, options, header_count, headers, names);
    const cl_int error = CALL(
        clCompileProgram, program, count, devices, options, header_count, headers, names, callback,
        data);
    return undo_on(error, program, earlier);
}

typedef struct {
    OnBuilt *callback;
    void *data;
    Word number;
} Linking;

static void on_linked(cl_program program, void *data)
{
    const Linking linking = *(Linking *)data;
    remember(PROGRAM, (Word)program, linking.number);
    linking.callback(program, linking.data);
}

cl_program on_clLinkProgram(
    cl_context context, cl_uint count, const cl_device_id *devices, const char *options,
    cl_uint input_count, const cl_program *inputs, OnBuilt *callback, void *data, cl_int *error)
{
    Question question = ask(LINK);
    say_text(&question, options);
    say(&question, inputs ? input_count : 0);
    for (cl_uint index = 0; inputs && index < input_count; index++)
        say(&question, number_of(inputs[index]));
    const Word number = last_answer(&question);
    // The callback may see the new handle first. Nothing says if it will come, so this is not
    // freed.
    Linking *linking = callback ? malloc(sizeof *linking) : NULL;
    if (linking) *linking = (Linking){callback, data, number};
    cl_program program = CALL(
        clLinkProgram, context, count, devices, options, input_count, inputs,
        linking ? on_linked : callback, linking ? linking : data, error);
    remember(PROGRAM, (Word)program, number);
    return program;
}

// A binary that is handed out may come back, in this run or a later one.
cl_int on_clGetProgramInfo(cl_program program, cl_uint name, size_t room, void *value, size_t *size)
{
    const cl_int error = CALL(clGetProgramInfo, program, name, room, value, size);
    if (error || name != PROGRAM_BINARIES || !value) return error;
    size_t sizes[256], filled = 0;
    if (CALL(clGetProgramInfo, program, PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &filled))
        return 0;
    Question question = ask(EXPORT);
    say(&question, number_of(program));
    say(&question, filled / sizeof *sizes);
    for (size_t index = 0; index < filled / sizeof *sizes; index++)
        say_bytes(&question, ((void **)value)[index], sizes[index]);
    last_answer(&question);
    return 0;
}
