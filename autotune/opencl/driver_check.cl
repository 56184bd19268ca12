// Each work-item records what the work-item functions tell it, in a row of its own.
// The row comes from a counter, so that it does not rest on the functions being tested.

// Not a loop: PoCL 7.1 fails a launch in which such a function's axis is a variable.
#define RECORD(axis) \
    row[axis] = get_global_size(axis); \
    row[3 + axis] = get_local_size(axis); \
    row[6 + axis] = get_num_groups(axis); \
    row[9 + axis] = get_global_offset(axis); \
    row[12 + axis] = get_global_id(axis); \
    row[15 + axis] = get_local_id(axis); \
    row[18 + axis] = get_group_id(axis);

void record(__global uint *rows, __global uint *count, uint capacity)
{
    const uint number = atomic_inc(count);
    if (number >= capacity) return;
    __global uint *row = rows + number * 22;
    RECORD(0) RECORD(1) RECORD(2)
    row[21] = get_work_dim();
}

__kernel void light(__global uint *rows, __global uint *count, uint capacity)
{
    record(rows, count, capacity);
}

// Some drivers go wrong only where a kernel needs much private memory.
__kernel void heavy(__global uint *rows, __global uint *count, uint capacity)
{
    uint hoard[256];
    for (uint i = 0; i < 256; i++) hoard[i] = capacity * i;
    hoard[count[1] % 256] = 1;
    record(rows, count, capacity);
    if (hoard[(count[1] + 1) % 256] == 0) count[1] = 1;
}
