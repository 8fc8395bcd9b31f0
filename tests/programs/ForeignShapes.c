#include <errno.h>
#include <pthread.h>
#include <stdint.h>

typedef struct { double x; int64_t n; } Mixed;
typedef struct { double x, y; } Pair;
typedef struct { int8_t bytes[3]; } Odd;
typedef struct { int64_t words[5]; } Large;

#define MANY int8_t a, float b, int16_t c, double d, int32_t e, int64_t f, uint16_t g, _Bool h, int64_t i, float j, \
    double k, double l, double m, double n, double o, float p, double q, int8_t r

double many(MANY) { return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + k + l + m + n + o + 11 * p + 12 * q + 13 * r; }
double call_many(double (*target)(MANY)) { return target(-1, 2.5f, -3, 4.5, -5, 6, 65535, 1, -9, 10.5f, 11, 12, 13, 14, 15, 16.5f, 17, -18); }

int8_t narrow(int32_t value) { return (int8_t) value; }
Mixed mixed(Mixed value) { return (Mixed){value.x * 2, value.n + 1}; }
Pair pair(Pair value) { return (Pair){value.y, value.x}; }
Odd odd(Odd value) { return (Odd){{value.bytes[2], value.bytes[1], value.bytes[0]}}; }
Large large(Large value) { value.words[4] += value.words[0]; return value; }

Mixed call_mixed(Mixed (*target)(Mixed), Mixed value) { return mixed(target(value)); }
Pair call_pair(Pair (*target)(Pair), Pair value) { return pair(target(value)); }
Odd call_odd(Odd (*target)(Odd), Odd value) { return odd(target(value)); }
Large call_large(Large (*target)(Large), Large value) { return large(target(value)); }

int fail_with(int code) { errno = code; return -1; }
int64_t call_back(int64_t (*target)(int64_t), int64_t value) { return target(value) + 1; }

static void *run(void *target) { return (void *) call_back(target, 3); }

int64_t call_on_new_thread(void *target) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, 0, run, target);
    pthread_join(thread, &result);
    return (int64_t) result;
}
