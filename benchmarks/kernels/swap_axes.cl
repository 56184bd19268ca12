__kernel void swap_axes(__global const float *in, __global float *out)
{
    const size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    const size_t nx = get_global_size(0), ny = get_global_size(1), nz = get_global_size(2);
    out[(x * ny + y) * nz + z] = in[(z * ny + y) * nx + x];
}
