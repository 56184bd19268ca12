// Most loaders take the library as a layer. For those that ignore layers, such as the CUDA
// toolkit's, it is also named as a driver. As that, it has no platform of its own, and puts the
// hooks into the real drivers' dispatch tables.

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "layer.h"

#define EXPORTED __attribute__((visibility("default")))
#define HOOK(place, result, name, ...) [place] = on_##name,

enum { MOST_PLATFORMS = 32 };

typedef struct Patch {
    struct Patch *next;
    void **table, *original[DISPATCH_SIZE];
} Patch;

static void *const hooks[DISPATCH_SIZE] = {HOOKED(HOOK)};
static void
    *below[DISPATCH_SIZE];  // the first loader's functions, which serve any loader's handles
static Patch *_Atomic patches;
static pthread_once_t greeting = PTHREAD_ONCE_INIT;
static pthread_mutex_t attaching = PTHREAD_MUTEX_INITIALIZER;

void *const *driver_of(const void *handle)
{
    for (Patch *patch = patches; patch && handle; patch = patch->next)
        if (patch->table == *(void **const *)handle) return patch->original;
    return below[clCreateKernel_place] ? below : *(void **const *)handle;
}

static const char *library_at(const void *address)
{
    Dl_info library;
    return dladdr(address, &library) ? library.dli_fname : NULL;
}

EXPORTED cl_int clGetLayerInfo(cl_uint name, size_t room, void *value, size_t *size)
{
    const cl_uint version = LAYER_API_VERSION_100;
    if (name != LAYER_API_VERSION || (value && room < sizeof version)) return INVALID_VALUE;
    if (value) memcpy(value, &version, sizeof version);
    if (size) *size = sizeof version;
    return 0;
}

// Called by each loader in the process.
EXPORTED cl_int
clInitLayer(cl_uint count, void *const *target, cl_uint *own_count, void *const **own)
{
    pthread_once(&greeting, greet_parent);
    if (!connected || count < DISPATCH_SIZE) return INVALID_VALUE;
    pthread_mutex_lock(&attaching);
    if (!below[clCreateKernel_place]) {
        memcpy(below, target, sizeof below);
        dlopen(library_at(target[clCreateKernel_place]), RTLD_LAZY | RTLD_NOLOAD);  // for good
    }
    pthread_mutex_unlock(&attaching);
    Question question = ask(LAYER);
    last_answer(&question);
    *own_count = DISPATCH_SIZE;
    *own = hooks;
    return 0;
}

EXPORTED cl_int clInitLayerWithProperties(
    cl_uint count, void *const *target, cl_uint *own_count, void *const **own,
    const void *properties)
{
    return clInitLayer(count, target, own_count, own);
}

static void patch_platform(cl_platform_id platform, size_t count)
{
    void **table = *(void ***)platform;
    const uintptr_t start = (uintptr_t)table & -(uintptr_t)sysconf(_SC_PAGESIZE);
    if (table[clCreateKernel_place] == on_clCreateKernel) return;
    if (mprotect((void *)start, (uintptr_t)(table + count) - start, PROT_READ | PROT_WRITE)) return;
    Patch *patch = calloc(1, sizeof *patch);
    if (!patch) return;
    patch->next = patches;
    patch->table = table;
    memcpy(patch->original, table, count * sizeof *table);
    patches = patch;
    for (size_t place = 0; place < count; place++)
        if (hooks[place] && table[place]) table[place] = hooks[place];
}

// The parent says how long each platform's table is, which depends on its version.
static void patch_driver(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    void *(*find)(const char *) = library ? dlsym(library, "clGetExtensionFunctionAddress") : NULL;
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) =
        find ? find("clIcdGetPlatformIDsKHR") : NULL;
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint count = 0;
    if (!list || list(0, NULL, &count) || count > MOST_PLATFORMS || list(count, platforms, NULL))
        return;
    for (cl_uint index = 0; index < count; index++) {
        clGetPlatformInfo_type *get_info = (*(void ***)platforms[index])[clGetPlatformInfo_place];
        char version[1024] = "";
        get_info(platforms[index], PLATFORM_VERSION, sizeof version - 1, version, NULL);
        Question question = ask(PLATFORM);
        say_text(&question, version);
        const Word size = last_answer(&question);
        pthread_mutex_lock(&attaching);
        if (size) patch_platform(platforms[index], size);
        pthread_mutex_unlock(&attaching);
    }
}

// A loader's first call to a driver. It skips one that gives it nothing.
EXPORTED void *clGetExtensionFunctionAddress(const char *name)
{
    char paths[1 << 14];
    pthread_once(&greeting, greet_parent);
    Question question = ask(LOADER);
    say_text(&question, library_at(__builtin_return_address(0)));
    answer(&question);
    const bool any = hear_text(&question, paths, sizeof paths);
    hang_up(&question);
    for (char *rest = any ? paths : NULL; rest;) patch_driver(strsep(&rest, "\n"));
    return NULL;
}
