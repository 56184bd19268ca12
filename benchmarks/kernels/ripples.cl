// Work that varies smoothly over the plane, in integers so that every size agrees exactly.
__kernel void ripples(__global uint *out, int depth)
{
    const uint x = get_global_id(0), y = get_global_id(1);
    uint value = x * 31 + y;
    for (uint step = depth * (1 + (x * x + y * y) / 40000 % 4); step; step--)
        value = (value ^ (value >> 13)) * 0x5BD1E995u + step;
    out[y * get_global_size(0) + x] = value;
}
