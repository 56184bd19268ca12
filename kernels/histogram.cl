// Counts bytes: each group in local memory first, then into `bins`, which must start as zeros.
__kernel void histogram(__global const uchar16 *bytes, __global uint *bins)
{
    __local uint counts[256];
    for (size_t bin = get_local_id(0); bin < 256; bin += get_local_size(0)) counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uchar mine[16];
    vstore16(bytes[get_global_id(0)], 0, mine);
    for (int i = 0; i < 16; i++) atomic_inc(&counts[mine[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t bin = get_local_id(0); bin < 256; bin += get_local_size(0))
        if (counts[bin]) atomic_add(&bins[bin], counts[bin]);
}
