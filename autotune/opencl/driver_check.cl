// Each work-item records what the work-item functions tell it, in a row of its own.
// The row comes from a counter, so that it does not rest on the functions being tested.

void record(__global uint *rows, __global uint *count, uint capacity)
{
    const uint number = atomic_inc(count);
    if (number >= capacity) return;
    __global uint *row = rows + number * 22;
    for (uint axis = 0; axis < 3; axis++) {
        row[axis] = get_global_size(axis);
        row[3 + axis] = get_local_size(axis);
        row[6 + axis] = get_num_groups(axis);
        row[9 + axis] = get_global_offset(axis);
        row[12 + axis] = get_global_id(axis);
        row[15 + axis] = get_local_id(axis);
        row[18 + axis] = get_group_id(axis);
    }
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

__kernel void spin(__global uint *result, uint steps)
{
    uint value = result[0];
    for (uint i = 0; i < steps; i++) value = (value ^ (value >> 7)) * 0x01000193u + i;
    result[0] = value;
}
