// Stands before a copy of the user's code, and moves its local memory into one global buffer.
// Each group that runs has a record in that buffer, which opencl/local_scratch.py fills in.

typedef struct {
    ulong size;     // in bytes; a declaration enters its own
    ulong strayed;  // a checked access missed this array
    ulong past_row; // an index left its row (1), or the member of a struct (2)
} autotune_array;

typedef struct {
    ulong group;      // the one that it belongs to
    ulong own, first; // where this record and the group's first array lie in the buffer
    ulong total;      // the buffer's size
    ulong stride;     // from one array to the next
    ulong room;       // the most that an array may take
    ulong guard;      // the bytes before each array that belong to nobody
    ulong count;      // of the arrays, which follow
} autotune_record;

#define AUTOTUNE_ARRAYS(watch) ((__global autotune_array *)((watch) + 1))
#define AUTOTUNE_PARAMETER __global autotune_record *autotune_watch

// Unoptimised, newer PoCLs cannot link a helper that calls a work-item function. So all are inlined.
#if defined(AUTOTUNE_ONE_EXIT) && __clang_major__ > 15
#define AUTOTUNE_INLINED _Pragma("clang attribute push(__attribute__((always_inline)), apply_to = function)")
#define AUTOTUNE_END_INLINED _Pragma("clang attribute pop")
#else
#define AUTOTUNE_INLINED
#define AUTOTUNE_END_INLINED
#endif

// What a function sees that is not handed the record. Its accesses go unchecked.
enum { autotune_watch = 0 };

AUTOTUNE_INLINED

ulong autotune_group(void)
{
    ulong row = get_group_id(2) * get_num_groups(1) + get_group_id(1);
    return row * get_num_groups(0) + get_group_id(0);
}

// The record of this group, or of another if this one is not to run. It is always a real record,
// because Intel's compiler reads from it before testing whether the group runs.
// `runs` has the length of three runs of groups, the starts of the second and third, and the size
// of a record.
__global autotune_record *autotune_find(__global char *scratch, ulong4 runs)
{
    ulong group = autotune_group();
    ulong run = group >= runs.s2 ? 2 : group >= runs.s1 ? 1 : 0;
    ulong start = run == 2 ? runs.s2 : run == 1 ? runs.s1 : 0;
    ulong place = min(group - start, runs.s0 - 1);
    return (__global autotune_record *)(scratch + (run * runs.s0 + place) * runs.s3);
}

AUTOTUNE_END_INLINED

__global void *autotune_slot(__global autotune_record *watch, ulong number)
{
    return (__global char *)watch - watch->own + watch->first + number * watch->stride;
}

// False if there is no room for it; the host then tries again with more.
bool autotune_enter(__global autotune_record *watch, ulong number, ulong size,
                    const volatile __global void *proof_that_it_was_local)
{
    AUTOTUNE_ARRAYS(watch)[number].size = size;
    return size <= watch->room;
}

// In the copy every barrier stands under a condition. If branches after such a barrier meet only
// where they also meet a path around it, PoCL sends all work-items the way of the first. So they
// get a barrier of their own to meet at, and no return is added: an array without room then spills
// into the buffer's slack, in a launch whose findings are dropped.
#ifdef AUTOTUNE_ONE_EXIT
#define AUTOTUNE_REQUIRE(has_room) (void)(has_room)
#define AUTOTUNE_LEAVE barrier(autotune_fences)
#else
#define AUTOTUNE_REQUIRE(has_room) if (!(has_room)) return
#define AUTOTUNE_LEAVE
#endif

// A name may also stand for memory of another kind, whose addresses mean nothing here.
#define AUTOTUNE_OVERLOAD size_t __attribute__((overloadable))
AUTOTUNE_OVERLOAD autotune_address(const volatile __global void *p) { return (size_t)p; }
AUTOTUNE_OVERLOAD autotune_address(const volatile __constant void *p) { return 0; }
AUTOTUNE_OVERLOAD autotune_address(const volatile void *p) { return 0; }

bool autotune_holds(__global autotune_record *watch, size_t address)
{
    return watch && address - ((size_t)watch - watch->own) < watch->total;
}

// The number of the array that a pointer into the buffer belongs to.
size_t autotune_nearest(__global autotune_record *watch, size_t base)
{
    size_t first = (size_t)autotune_slot(watch, 0) - watch->guard;
    return base < first ? 0 : min((ulong)(base - first) / watch->stride, watch->count - 1);
}

// Where to make an access that goes through the pointer `base`. One that misses every array is
// sent to a guard, so it does no harm however far it aimed, and a write leaves its mark there.
__attribute__((noinline)) // inlined, it can double the time that PoCL compiles for each size
size_t autotune_check(__global autotune_record *watch, size_t base, size_t address, size_t bytes)
{
    if (!autotune_holds(watch, base)) return address;
    __global autotune_array *arrays = AUTOTUNE_ARRAYS(watch);
    size_t start = (size_t)autotune_slot(watch, 0);
    for (size_t number = 0; number < watch->count; number++, start += watch->stride) {
        size_t size = arrays[number].size;
        if (address - start < size && address - start + bytes <= size) return address;
    }
    size_t nearest = autotune_nearest(watch, base);
    arrays[nearest].strayed = 1;
    return (size_t)autotune_slot(watch, nearest) - watch->guard;
}

// Gives `index` back, and notes it if it lies outside a row of the array at `base`.
__attribute__((noinline))
long autotune_index(__global autotune_record *watch, size_t base, long index, ulong length,
                    ulong mark)
{
    if ((ulong)index >= length && autotune_holds(watch, base))
        AUTOTUNE_ARRAYS(watch)[autotune_nearest(watch, base)].past_row = mark;
    return index;
}

// Each of these evaluates `p` or `element` once.
#define AUTOTUNE_SPAN(base, p, bytes) \
    ((__typeof__(&*(p)))autotune_check(autotune_watch, base, (size_t)(p), bytes))
#define AUTOTUNE_POINTER(name, p) AUTOTUNE_SPAN(autotune_address(name), p, sizeof *(p))
#define AUTOTUNE_VECTOR(name, lanes, offset, p) \
    AUTOTUNE_SPAN(autotune_address(name), (p) + lanes * (size_t)(offset), lanes * sizeof *(p))
#define AUTOTUNE_DECAYED(x) __typeof__(((void)0, (x)))
#define AUTOTUNE_IS_ARRAY(x) \
    (sizeof(x) != sizeof(AUTOTUNE_DECAYED(x)) || \
     __alignof__(__typeof__(x)) != __alignof__(AUTOTUNE_DECAYED(x)))
// Naming a row touches nothing. Of an element that is not used `whole`, the first byte counts.
#define AUTOTUNE_ELEMENT(name, is_inside, whole, element) \
    (*AUTOTUNE_SPAN(is_inside && !AUTOTUNE_IS_ARRAY(element) ? autotune_address(name) : 0, \
                    &(element), whole ? sizeof(element) : 1))

// After a constant 0, as in `t[0][i]`, an index is meant to run on through the rows.
#define AUTOTUNE_IS_FLAT(outer) __builtin_choose_expr(__builtin_constant_p(outer), (outer) == 0, 0)
#define AUTOTUNE_INDEX(t, applies, row, outer, index) \
    autotune_index(autotune_watch, \
                   applies && AUTOTUNE_IS_ARRAY(row) && !AUTOTUNE_IS_FLAT(outer) \
                       ? autotune_address(t) : 0, \
                   index, sizeof(row) / sizeof(row[0]), 1)
// `t[y][x]` and `t[z][y][x]`. Neither applies where that only names a row, or behind a pointer.
#define AUTOTUNE_ROWS2(t, y, x) t[y][AUTOTUNE_INDEX(t, !AUTOTUNE_IS_ARRAY(t[0][0]), t[0], y, x)]
#define AUTOTUNE_IS_3D(t) (AUTOTUNE_IS_ARRAY(t[0]) && !AUTOTUNE_IS_ARRAY(t[0][0][0]))
#define AUTOTUNE_ROWS3(t, z, y, x) \
    t[z][AUTOTUNE_INDEX(t, AUTOTUNE_IS_3D(t), t[0], z, y)] \
        [AUTOTUNE_INDEX(t, AUTOTUNE_IS_3D(t), t[0][0], y, x)]
// The index in `s.member[index]`, where that is the beginning of `whole`.
#define AUTOTUNE_MEMBER(s, member, whole, index) \
    autotune_index(autotune_watch, \
                   AUTOTUNE_IS_ARRAY(member) && !AUTOTUNE_IS_ARRAY(whole) \
                       ? autotune_address(&s) : 0, \
                   index, sizeof(member) / sizeof(member[0]), 2)

AUTOTUNE_INLINED // until the user's code ends

void autotune_copy(__global autotune_record *watch, __global void *to, const __global void *from,
                   size_t count, size_t stride, size_t bytes)
{
    size_t row = get_local_id(2) * get_local_size(1) + get_local_id(1);
    size_t items = get_local_size(0) * get_local_size(1) * get_local_size(2);
    bool gathers = autotune_holds(watch, (size_t)to);
    for (size_t i = row * get_local_size(0) + get_local_id(0); i < count; i += items) {
        size_t target = (size_t)to + i * bytes * (gathers ? 1 : stride);
        size_t source = (size_t)from + i * bytes * (gathers ? stride : 1);
        target = autotune_check(watch, (size_t)to, target, bytes);
        source = autotune_check(watch, (size_t)from, source, bytes);
        for (size_t byte = 0; byte < bytes; byte++)
            ((__global char *)target)[byte] = ((__global char *)source)[byte];
    }
}

enum { autotune_fences = CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE };

#undef CLK_LOCAL_MEM_FENCE
#undef async_work_group_copy
#undef async_work_group_strided_copy
#undef wait_group_events
#define CLK_LOCAL_MEM_FENCE autotune_fences
#define event_t int
#define async_work_group_copy(to, from, count, event) \
    (autotune_copy(autotune_watch, to, from, count, 1, sizeof *(to)), (event))
// Only the record tells which side has the stride, so without one this must not compile.
#define async_work_group_strided_copy(to, from, count, stride, event) \
    (autotune_copy(&*autotune_watch, to, from, count, stride, sizeof *(to)), (event))
#define wait_group_events(count, events) barrier(autotune_fences)

// The driver may cut the copy's groups into other sub-groups, so these must not compile either.
#undef get_sub_group_id
#undef get_sub_group_local_id
#undef get_sub_group_size
#undef get_max_sub_group_size
#undef get_num_sub_groups
#define get_sub_group_id() autotune_no_sub_groups
#define get_sub_group_local_id() autotune_no_sub_groups
#define get_sub_group_size() autotune_no_sub_groups
#define get_max_sub_group_size() autotune_no_sub_groups
#define get_num_sub_groups() autotune_no_sub_groups

#define __local __global
#define local __global
