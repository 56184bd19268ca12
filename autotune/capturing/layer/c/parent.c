// Each question has a connection of its own. So threads and forks share none, and a program that
// closes all its files takes none away.

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "layer.h"

enum { TIMEOUT_S = 20 };

Plan *plans;
bool timing;
atomic_bool connected;

static struct sockaddr_un address = {.sun_family = AF_UNIX};

void greet_parent(void)
{
    const char *name = getenv("AUTOTUNE_LAYER");
    if (!name || !*name) return;
    strncpy(address.sun_path + 1, name, sizeof address.sun_path - 2);  // an abstract address
    connected = true;

    Question question = ask(HELLO);
    for (char **variable = environ; *variable; variable++) say_text(&question, *variable);
    say_text(&question, "");
    timing = answer(&question);
    plans = hear_file(&question, &(size_t){0});
    connected = plans;
    hang_up(&question);
    if (timing) atexit(await_timings);
}

static bool reach_parent(int socket)
{
    const struct timeval limit = {TIMEOUT_S, 0};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    const socklen_t length =
        offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
    if (TEMP_FAILURE_RETRY(connect(socket, (struct sockaddr *)&address, length))) return false;
    // Once the parent is gone, another user could take its address.
    struct ucred peer;
    socklen_t size = sizeof peer;
    return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid();
}

static void give_up(Question *question)
{
    connected = false;
    hang_up(question);
}

Question ask(Topic topic)
{
    Question question = {connected ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1};
    if (question.socket >= 0 && !reach_parent(question.socket)) give_up(&question);
    say(&question, topic);
    return question;
}

void hang_up(Question *question)
{
    if (question->socket >= 0) close(question->socket);
    question->socket = -1;
}

static bool transfer(Question *question, char *bytes, size_t size, bool out)
{
    while (size && question->socket >= 0) {
        const ssize_t done = out ? send(question->socket, bytes, size, MSG_NOSIGNAL)
                                 : recv(question->socket, bytes, size, 0);
        if (done > 0) {
            bytes += done;
            size -= done;
        } else if (done == 0 || errno != EINTR) {
            give_up(question);
        }
    }
    return question->socket >= 0;
}

void say(Question *question, Word word) { transfer(question, (char *)&word, sizeof word, true); }

void say_bytes(Question *question, const void *bytes, size_t size)
{
    say(question, bytes ? size : 0);
    transfer(question, (char *)bytes, bytes ? size : 0, true);
}

void say_text(Question *question, const char *text)
{
    say_bytes(question, text, text ? strlen(text) : 0);
}

Word hear(Question *question)
{
    Word word;
    return transfer(question, (char *)&word, sizeof word, false) ? word : 0;
}

// False for an empty text.
bool hear_text(Question *question, char *text, size_t room)
{
    const Word size = hear(question);
    if (size >= room) give_up(question);
    if (!transfer(question, text, size, false)) return false;
    text[size] = '\0';
    return size;
}

void *hear_file(Question *question, size_t *size)
{
    char path[PATH_MAX];
    const int file = hear_text(question, path, sizeof path) ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0) return NULL;
    void *map = mmap(NULL, *size = hear(question), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return map == MAP_FAILED ? NULL : map;
}

// Before it answers, the parent may call any clGet...Info function, by its place in the table.
Word answer(Question *question)
{
    for (Word place; (place = hear(question));) {
        void *handle = (void *)hear(question), *device = (void *)hear(question);
        const cl_uint name = hear(question);
        if (question->socket < 0) break;
        cl_int (*get_info)(void *, INFO) = driver_of(handle)[place];
        char value[1 << 14];
        size_t size = 0;
        const cl_int error =
            device
                ? CALL(clGetKernelWorkGroupInfo, handle, device, name, sizeof value, value, &size)
                : get_info(handle, name, sizeof value, value, &size);
        say_bytes(question, value, error ? 0 : size);
    }
    return hear(question);
}

Word last_answer(Question *question)
{
    const Word word = answer(question);
    hang_up(question);
    return word;
}
