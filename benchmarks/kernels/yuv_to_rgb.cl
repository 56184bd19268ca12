// A plane of brightness, then interleaved colour at half the resolution.
__kernel void yuv_to_rgb(__global const uchar *yuv, __global uchar4 *rgb)
{
    const int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    __global const uchar *colour = yuv + (get_global_size(1) + y / 2) * width + (x & ~1);
    const int luma = yuv[y * width + x], u = colour[0] - 128, v = colour[1] - 128;
    const int4 pixel = (int4)(luma + 359 * v / 256, luma - (88 * u + 183 * v) / 256, luma + 454 * u / 256, 255);
    rgb[y * width + x] = convert_uchar4_sat(pixel);
}
