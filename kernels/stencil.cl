// One step of heat diffusion on the inside of a grid.
// Global size: the inside, with a global offset of (1, 1, 1).
__kernel void stencil(__global const float *in, __global float *out)
{
    const size_t row = get_global_size(0) + 2, slice = row * (get_global_size(1) + 2);
    const size_t i = get_global_id(2) * slice + get_global_id(1) * row + get_global_id(0);
    const float around = in[i - 1] + in[i + 1] + in[i - row] + in[i + row] + in[i - slice] + in[i + slice];
    out[i] = 0.4f * in[i] + 0.1f * around;
}
