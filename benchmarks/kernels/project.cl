// Back-projection of 32 views, each 512 wide, into a volume.
__kernel void project(__global const float *views, __global float *volume)
{
    const int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    float sum = 0;
    for (int view = 0; view < 32; view++)
        sum += views[(view * get_global_size(2) + z) * 512 + (x * view + y * (32 - view)) / 16 % 512];
    volume[(z * get_global_size(1) + y) * get_global_size(0) + x] = sum;
}
