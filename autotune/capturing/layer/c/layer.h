// The layer sits between a program and its OpenCL drivers. It decides nothing: it puts questions to
// `autotune run`, the parent, and carries out the answers. ../wire.py is the other end.

#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "opencl.h"

typedef uint64_t Word;

// attach.c: getting between the program and its drivers

void *const *driver_of(const void *handle);

// Calls the driver's own function.
#define CALL(name, handle, ...) \
    ((name##_type *)driver_of(handle)[name##_place])(handle, ##__VA_ARGS__)

#define DECLARE_HOOK(place, result, name, ...) name##_type on_##name;
HOOKED(DECLARE_HOOK)

// table.c: all that the layer remembers, as one word for each key. An unknown key gives 0.

typedef enum { OBJECT = 1, PROGRAM, KERNEL, QUEUE, SPAN, RULE, PLAN } Table;

void remember(Table table, Word key, Word value);
Word recall(Table table, Word key);
Word hash(Word seed, const void *bytes, size_t size);

// parent.c: a question is a connection, on which the layer says words and texts, and hears words

typedef enum {
    HELLO = 1, LAYER, LOADER, PLATFORM, SOURCE, BINARY, COMPILE, LINK, EXPORT, LAUNCH
} Topic;

typedef struct { int socket; } Question;  // -1 once anything failed; all that is heard is then 0

typedef struct { size_t global[3], local[3], offset[3]; } Part;  // `local` is all 0 for no size

// One for each distinct launch, in memory that the parent shares.
typedef struct {
    _Atomic Word count;      // of parts to launch instead, or 0 to leave it as it is
    _Atomic Word ask_after;  // this many launches
    _Atomic Word launches, timed, total_ns;
    Part parts[8];
} Plan;

extern Plan *plans;
extern bool timing;            // of every launch
extern atomic_bool connected;  // else the program runs as written

void greet_parent(void);
Question ask(Topic topic);
void say(Question *question, Word word);
void say_bytes(Question *question, const void *bytes, size_t size);
void say_text(Question *question, const char *text);
Word answer(Question *question);  // its first word; more may be heard after it
Word hear(Question *question);
bool hear_text(Question *question, char *text, size_t room);
void *hear_file(Question *question, size_t *size);  // mapped, or NULL
void hang_up(Question *question);
Word last_answer(Question *question);  // of one word, after which it hangs up

// kernels.c: OpenCL cannot read arguments back, so they are noted as they are set

typedef enum { UNSET, VALUE, NO_VALUE, SVM, MEMORY, SAMPLER } Kind;

typedef struct { Kind kind; size_t size; void *bytes; } Argument;

typedef struct {
    Word program;  // the parent's number for it
    Word code;     // equal for all kernel objects of one program and name
    cl_uint count;
    Argument arguments[];
} Kernel;

Word hash_scalars(Word seed, const Kernel *kernel);
void say_arguments(Question *question, const Kernel *kernel);

// queues.c

bool hides_profiling(cl_command_queue queue);

// events.c

void note_span(cl_event first, cl_event last);
void time_launch(cl_event event, Plan *plan);
void await_timings(void);

// copies.c

typedef struct { cl_uint count; const cl_event *list; cl_event own; } Waits;

void wait_only_for(cl_event event, Waits *waits);
void copy_arguments(Question *question, cl_command_queue queue, Waits *waits);
