// Interleaved RGBA images to four planes per image, and back. The last axis counts images.

#ifndef PIXELS
#define PIXELS 4  // per work-item in split_pixels; a multiple of 4
#endif

// One byte per work-item. Global size: (4 * width, height, images).
__kernel void split_bytes(__global const uchar *rgba, __global uchar *planes)
{
    const size_t pixels = get_global_size(0) / 4 * get_global_size(1);
    const size_t byte = get_global_id(1) * get_global_size(0) + get_global_id(0);
    const size_t image = get_global_id(2) * 4 * pixels;
    planes[image + byte % 4 * pixels + byte / 4] = rgba[image + byte];
}

// One pixel per work-item. Global size: (pixels, images).
__kernel void split_pixel(__global const uchar4 *rgba, __global uchar *planes)
{
    const size_t pixels = get_global_size(0), image = get_global_id(1) * pixels;
    const uchar4 pixel = rgba[image + get_global_id(0)];
    const size_t red = 4 * image + get_global_id(0);
    planes[red] = pixel.x;
    planes[red + pixels] = pixel.y;
    planes[red + 2 * pixels] = pixel.z;
    planes[red + 3 * pixels] = pixel.w;
}

// Several pixels per work-item, in words where the planes are aligned for it.
// Global size: at least (pixels / PIXELS rounded up, images).
__kernel void split_pixels(__global const uchar4 *rgba, __global uchar *planes, uint pixels)
{
    const size_t first = get_global_id(0) * PIXELS, image = get_global_id(1) * pixels;
    if (pixels % 4 == 0 && first + PIXELS <= pixels) {
        __global const uint4 *source = (__global const uint4 *)(rgba + image + first);
        __global uint *red = (__global uint *)(planes + 4 * image + first);
        const uint plane = pixels / 4;
        for (int i = 0; i < PIXELS / 4; i++) {
            const uchar16 four = as_uchar16(source[i]);
            red[i] = as_uint(four.s048c);
            red[i + plane] = as_uint(four.s159d);
            red[i + 2 * plane] = as_uint(four.s26ae);
            red[i + 3 * plane] = as_uint(four.s37bf);
        }
        return;
    }
    for (size_t i = first; i < first + PIXELS && i < pixels; i++) {
        const uchar4 pixel = rgba[image + i];
        const size_t red = 4 * image + i, plane = pixels;
        planes[red] = pixel.x;
        planes[red + plane] = pixel.y;
        planes[red + 2 * plane] = pixel.z;
        planes[red + 3 * plane] = pixel.w;
    }
}

// Global size: (pixels, images).
__kernel void merge_planes(__global const uchar *planes, __global uchar4 *rgba)
{
    const size_t pixels = get_global_size(0), image = get_global_id(1) * pixels;
    __global const uchar *red = planes + 4 * image + get_global_id(0);
    rgba[image + get_global_id(0)] = (uchar4)(red[0], red[pixels], red[2 * pixels], red[3 * pixels]);
}
