// Three ways to compute c = a b for square matrices of side n.

// Global size: (n, n).
__kernel void matmul(__global const float *a, __global const float *b, __global float *c, int n)
{
    const int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

// Global size: (n, n). Groups must be square; each tile holds one float per work-item.
__kernel void matmul_tiled(__global const float *a, __global const float *b, __global float *c,
                           int n, __local float *a_tile, __local float *b_tile)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int column = get_local_id(0), row = get_local_id(1), side = get_local_size(0);
    float sum = 0;
    for (int start = 0; start < n; start += side) {
        a_tile[row * side + column] = a[y * n + start + column];
        b_tile[row * side + column] = b[(start + row) * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < side; k++) sum += a_tile[row * side + k] * b_tile[k * side + column];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[y * n + x] = sum;
}

#ifdef TILE_X
// Each work-item keeps TILE_X by TILE_Y sums in registers and takes DEPTH steps of k at a time.
// Its columns are neighbours, or with SPREAD a whole row of work-items apart.
// Global size: (n / TILE_X, n / TILE_Y).
__kernel void matmul_registers(__global const float *restrict a, __global const float *restrict b,
                               __global float *restrict c, int n)
{
    const int x = get_global_id(0) * (SPREAD ? 1 : TILE_X), y = get_global_id(1) * TILE_Y;
    const int gap = SPREAD ? n / TILE_X : 1;
    float sum[TILE_Y][TILE_X] = {{0}};
    for (int start = 0; start < n; start += DEPTH) {
        #pragma unroll
        for (int k = start; k < start + DEPTH; k++) {
            #pragma unroll
            for (int j = 0; j < TILE_Y; j++) {
                #pragma unroll
                for (int i = 0; i < TILE_X; i++) sum[j][i] += a[(y + j) * n + k] * b[k * n + x + i * gap];
            }
        }
    }
    #pragma unroll
    for (int j = 0; j < TILE_Y; j++) {
        #pragma unroll
        for (int i = 0; i < TILE_X; i++) c[(y + j) * n + x + i * gap] = sum[j][i];
    }
}
#endif
