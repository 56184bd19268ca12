// One pass over a buffer: fingerprint it, compare it with what is expected, check its guards.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
#else
typedef float real;
#endif

#define ROLLED _Pragma("unroll 1")  // unrolling only costs build time here

enum { FINGERPRINT = 0, FIRST_DIFFERENCE = 4, FIRST_STRAY = 5, LAST_STRAY = 6, REPORT_WORDS = 8 };

// How to compare one byte of a record. `width` is 0 for padding, 1 for an exact comparison, or
// the size of the float whose byte number `place` this is.
typedef struct { real rtol, atol; int width, place; } Lane;

#define CLOSE(a, b, rtol, atol) \
    ((a) == (b) || (isnan(a) && isnan(b)) || \
     (isfinite(b) && fabs((a) - (b)) <= (atol) + (rtol) * fabs(b)))

#ifdef THOROUGH
// Fields of a packed struct may be unaligned.
real load_real(__global const uchar *at, int width)
{
    union { uchar bytes[8]; ushort half_bits; float single; real widest; } value;
    for (int i = 0; i < width; i++) value.bytes[i] = at[i];
    if (width == 2) return vload_half(0, (const half *)&value.half_bits);
    return width == 4 ? value.single : value.widest;
}

bool bytes_differ(__global const uchar *got, __global const uchar *want, ulong start, ulong end,
                  __global const Lane *lanes, uint record)
{
    ROLLED for (ulong at = start; at < end; at++) {
        if (got[at] == want[at]) continue;
        Lane lane = lanes[at % record];
        if (lane.width == 1) return true;
        if (lane.width == 0) continue;
        real a = load_real(got + at - lane.place, lane.width);
        real b = load_real(want + at - lane.place, lane.width);
        if (!CLOSE(a, b, lane.rtol, lane.atol)) return true;
        at += lane.width - lane.place - 1;
    }
    return false;
}
#else
// Builds in half the time. What it finds, in anything but integers, is only a suspicion.
bool bytes_differ(__global const uchar *got, __global const uchar *want, ulong start, ulong end,
                  __global const Lane *lanes, uint record)
{
    ROLLED while (start < end && got[start] == want[start]) start++;
    return start < end;
}
#endif

uint4 scramble(uint4 words, uint chunk)
{
    words = (words ^ (chunk * 0x9E3779B1u + (uint4)(1, 2, 3, 4))) * 0x2C1B3C6Du;
    words = (words ^ (words >> 15)) * 0x297A2D39u;
    return words ^ (words >> 14);
}

// The data lies between two guards of `guard` bytes, which should hold `pattern`. Each work-item
// takes a run of 16-byte chunks on a CPU (`runs`), and interleaved ones elsewhere.
// Positions that want a minimum are stored inverted, so that a report starts as zeros.
__kernel void inspect(__global const uchar *whole, ulong guard, ulong size,
                      __global const uchar *pattern, uint pattern_start,
                      __global const uchar *want, __global const Lane *lanes, uint record,
                      uint runs, __global uint *reports, uint number)
{
    __global const uchar *got = whole + guard;
    __global uint *report = reports + number * REPORT_WORDS;
    const ulong item = get_global_id(0), items = get_global_size(0), chunks = size / 16;
    const ulong run = (chunks + items - 1) / items, step = runs ? 1 : items;
    const ulong first = runs ? item * run : item, last = runs ? min(chunks, first + run) : chunks;
    const bool all_floats = record == 4 && lanes[0].width == 4;
    const float rtol = all_floats ? lanes[0].rtol : 0, atol = all_floats ? lanes[0].atol : 0;

    uint4 sum = 0;
    uint difference = 0;
    ROLLED for (ulong chunk = first; chunk < last; chunk += step) {
        const uint4 a = ((__global const uint4 *)got)[chunk];
        sum += scramble(a, chunk);
        if (!record || difference) continue;
        const uint4 b = ((__global const uint4 *)want)[chunk];
        if (all(a == b)) continue;
        if (all_floats ? !all(CLOSE(as_float4(a), as_float4(b), rtol, atol))
                       : bytes_differ(got, want, chunk * 16, chunk * 16 + 16, lanes, record))
            difference = ~(uint)chunk;
    }
    if (item == items - 1) {
        ROLLED for (ulong at = chunks * 16; at < size; at++) sum += scramble((uint4)(got[at]), at);
        if (record && !difference && bytes_differ(got, want, chunks * 16, size, lanes, record))
            difference = ~(uint)chunks;
    }
    if (difference) atomic_max(report + FIRST_DIFFERENCE, difference);

    ROLLED for (ulong at = item * 16; at < 2 * guard; at += items * 16) {
        __global const uchar *a = whole + at + (at < guard ? 0 : size);
        __global const uchar *b = pattern + pattern_start + at;
        if (all(vload16(0, a) == vload16(0, b))) continue;
        uint place = 0;
        ROLLED while (a[place] == b[place]) place++;
        atomic_max(report + FIRST_STRAY, ~(uint)(at + place));
        atomic_max(report + LAST_STRAY, (uint)(at + place));
    }

    for (int lane = 0; lane < 4; lane++, sum = sum.yzwx) atomic_add(report + FINGERPRINT + lane, sum.x);
}

// For checking the timer. It is here to share this file's build.
__kernel void spin(__global uint *result, uint steps)
{
    uint value = result[0];
    for (uint i = 0; i < steps; i++) value = (value ^ (value >> 7)) * 0x01000193u + i;
    result[0] = value;
}

// Tells which local size the driver chose. It too is here to share the build.
__kernel void report_size(__global uint *size)
{
    if (get_group_id(0) + get_group_id(1) + get_group_id(2)) return;
    size[0] = get_local_size(0), size[1] = get_local_size(1), size[2] = get_local_size(2);
}

// Marks each block of 64 KB in which the data is not `before`, or not zero if that is null.
__kernel void mark_changes(__global const uchar *whole, ulong guard, ulong size,
                           __global const uchar *before, __global uchar *marks)
{
    ulong at = get_global_id(0) * 16;
    __global const uchar *now = whole + guard;
    if (at + 16 <= size) {
        uint4 old = before ? *(__global const uint4 *)(before + at) : 0;
        if (any(*(__global const uint4 *)(now + at) != old)) marks[at >> 16] = 1;
    } else {
        ROLLED for (; at < size; at++)
            if (now[at] != (before ? before[at] : 0)) marks[at >> 16] = 1;
    }
}
