// Binary search in a sorted table of 2^20 values.
__kernel void search(__global const float *table, __global const float *keys, __global int *places)
{
    const float key = keys[get_global_id(0)];
    int place = 0;
    for (int step = 1 << 19; step; step /= 2) place += table[place + step] <= key ? step : 0;
    places[get_global_id(0)] = place;
}
