__kernel void distances(__global const float4 *a, __global const float4 *b, __global float *out)
{
    const int x = get_global_id(0), y = get_global_id(1);
    float4 sum = 0;
    for (int i = 0; i < 8; i++) {
        const float4 step = a[8 * x + i] - b[8 * y + i];
        sum += step * step;
    }
    out[y * get_global_size(0) + x] = sum.x + sum.y + sum.z + sum.w;
}
