// Every row of a against every row of b, written column by column.
__kernel void correlate(__global const float *a, __global const float *b, __global float *out)
{
    const int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int i = 0; i < 48; i++) sum += a[48 * x + i] * b[48 * y + i];
    out[x * get_global_size(1) + y] = sum;
}
