// One partial sum per group, by a tree in local memory. Right only for powers of two.
__kernel void reduce(__global const float *values, __global float *sums, __local float *tree)
{
    const size_t item = get_local_id(0);
    tree[item] = values[get_global_id(0)];
    for (size_t half_width = get_local_size(0) / 2; half_width > 0; half_width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < half_width) tree[item] += tree[item + half_width];
    }
    if (item == 0) sums[get_group_id(0)] = tree[0];
}
