// Kernels whose launch, buffers or macros depend on the local size. docs/problems.md tunes each.

// Each work-item adds up a stride of the values, and each group leaves one partial sum.
kernel void total(global const int *values, global int *partial, local int *own, int count)
{
    const size_t me = get_local_id(0);
    own[me] = 0;
    for (size_t at = get_global_id(0); at < count; at += get_global_size(0)) own[me] += values[at];
    for (size_t span = get_local_size(0) / 2; span; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < span) own[me] += own[me + span];
    }
    if (me == 0) partial[get_group_id(0)] = own[0];
}

// One group for each row.
kernel void row_max(global const int *values, global int *maxima, int width)
{
    global const int *row = values + get_group_id(1) * width;
    int most = INT_MIN;
    for (int x = get_local_id(0); x < width; x += get_local_size(0)) most = max(most, row[x]);
    atomic_max(maxima + get_group_id(1), most);
}

#ifdef TILE
kernel void turn(global const float *in, global float *out, int width, int height)
{
    local float tile[TILE][TILE + 1];
    const int x = get_local_id(0), y = get_local_id(1);
    const int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    tile[y][x] = in[(top + y) * width + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + y) * height + top + x] = tile[x][y];
}
#endif

kernel void emboss(read_only image2d_t in, write_only image2d_t out, sampler_t sampler)
{
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, 0.5f + read_imagef(in, sampler, at + 1) - read_imagef(in, sampler, at - 1));
}
