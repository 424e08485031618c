// The main program of every GEMM op. It uses the C library alone, which compiles quickly.
#pragma once
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#ifdef FAULT_COMPILE_ERROR
static_assert(TileM < 0, "a planted fault");
#endif

#if defined(OP_GROUPED_GEMM) || defined(OP_GROUPED_GEMM_ROWCOLQUANT) || defined(OP_GROUPED_GEMM_TENSORQUANT)
constexpr int GROUPS = 8;
#else
constexpr int GROUPS = 1;
#endif

struct Flag
{
    const char *key, *value;
};
static Flag flags[] = {
#ifdef OP_BATCHED_CONTRACTION
    {"m_dims", "256"}, {"n_dims", "128"}, {"k_dims", "64"},
#else
    {"m", "3840"}, {"n", "4096"}, {"k", "2048"},
#endif
    {"verify", "0"}, {"json_output", "false"}, {"warmup", "50"}, {"repeat", "100"},
    {GROUPS > 1 ? "kbatch" : "split_k", "1"}};
enum { M, N, K, VERIFY, JSON, WARMUP, REPEAT };

static bool parse(char* word)
{
    char* value = strchr(word, '=');
    if(word[0] != '-' || !value || !value[1])
        return puts("illegal input"), false;
    *value++ = 0;
    for(Flag& flag : flags)
        if(!strcmp(flag.key, word + 1))
            return flag.value = value, true;
    return printf("no such arg:%s\n", word + 1), false;
}

// The GPU that HIP_VISIBLE_DEVICES selects must be the one compiled for, and nobody else's.
static const char* claim_gpu()
{
    const char* index = getenv("HIP_VISIBLE_DEVICES") ? getenv("HIP_VISIBLE_DEVICES") : "0";
    char* gpu         = strtok(strdup(getenv("STANDIN_GPUS")), " ");
    for(int skipped = atoi(index); gpu && skipped; --skipped)
        gpu = strtok(nullptr, " ");
    if(!gpu || strcmp(gpu, GPU_NAME))
        return "HIP error: invalid device function";
    char lock[4096];
    snprintf(lock, sizeof lock, "%s.gpu%s", getenv("STANDIN_JOURNAL"), index);
    if(flock(open(lock, O_CREAT | O_RDWR, 0600), LOCK_EX | LOCK_NB))
        return "another program is on this GPU";
    dprintf(open(getenv("STANDIN_JOURNAL"), O_WRONLY | O_APPEND), "ran %s %s %s\n", index, flags[REPEAT].value, KERNEL_NAME);
    return nullptr;
}

constexpr int CORNER = 24, STEP = 8;
static float a[CORNER * CORNER], b[CORNER * CORNER], c[CORNER * CORNER];

static float at(const float* matrix, char layout, int row, int column)
{
    return matrix[layout == 'r' ? row * CORNER + column : column * CORNER + row];
}

static void kernel(int m, int n, int k)
{
#if defined(FAULT_WRONG)
    k -= STEP;
#elif defined(FAULT_SEGFAULT)
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    raise(SIGSEGV);
#elif defined(FAULT_HANG)
    sleep(600);
#endif
    for(int start = 0; start < k; start += STEP)
        for(int i = 0; i < m; ++i)
            for(int j = 0; j < n; ++j)
                for(int l = start; l < start + STEP && l < k; ++l)
                    c[i * CORNER + j] += at(a, LAYOUT[0], i, l) * at(b, LAYOUT[1], l, j);
}

static int count_errors(int m, int n, int k)
{
    int errors = 0;
    for(int i = 0; i < m; ++i)
        for(int j = 0; j < n; ++j)
        {
            float sum = 0;
            for(int l = 0; l < k; ++l)
                sum += at(a, LAYOUT[0], i, l) * at(b, LAYOUT[1], l, j);
            errors += sum != c[i * CORNER + j];
        }
    return errors;
}

static bool verify(int errors)
{
#ifdef OP_GEMM_AQUANT
    FILE* stream = stderr;
#else
    FILE* stream = stdout;
#endif
    if(errors)
        fprintf(stderr, "Error: Incorrect results!\nmax err: 1, number of errors: %d\n", errors);
    for(int group = 0; group < GROUPS; ++group)
    {
        fprintf(stream, "For %s Relative error threshold is 0 Absolute error threshold is 0\n", KERNEL_NAME);
        fprintf(stream, "The verification result is:%s\n", errors ? "fail" : "correct");
    }
    if(errors)
        printf("Verification failed, skip kernel: %s\n", KERNEL_NAME);
    return !errors;
}

static void report(int m, int n, int k, double milliseconds)
{
    if(strcmp(flags[JSON].value, "true"))
        printf("Current kernel performance is: ");
    printf("{\n \"name\": \"%s\",\n \"problem\": {\n", KERNEL_NAME);
    if(GROUPS > 1)
        printf("   \"group_count\":%d\n", GROUPS);
    else
        printf("   \"%s\":%d,\n   \"%s\":%d,\n   \"%s\":%d\n", flags[M].key, m, flags[N].key, n, flags[K].key, k);
    printf("},\n \"perf_result\": {\n   \"latency(ms)\": %.2f,\n", milliseconds);
    printf("   \"tflops(TFlops)\": %.2f,\n", 2.0 * m * n * k / 1e9 / milliseconds);
    printf("   \"bandwidth(GB/s)\": %.2f\n}\n}\n", 2.0 * (m * k + k * n + m * n) / 1e6 / milliseconds);
}

static int give_up(const char* why)
{
    fprintf(stderr, "Benchmark failed: %s\n", why);
#ifdef OP_MX_GEMM // this op alone lets the exception reach main
    return fprintf(stderr, "Error: %s\n", why), 1;
#endif
    return 0;
}

static int corner(int size) { return size < CORNER ? size : CORNER; }

int main(int count, char** words)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    for(int i = 1; i < count; ++i)
        if(!parse(words[i]))
            return 1;
    const int m = atoi(flags[M].value), n = atoi(flags[N].value), k = atoi(flags[K].value);
    if(m <= 0 || n <= 0 || k <= 0)
        return fputs("Error: m, n, k must be positive integers\n", stderr), 1;
    if(const char* obstacle = claim_gpu())
        return give_up(obstacle);
#ifndef FAULT_REFUSE
    if((m % TileM && !kPadM) || (n % TileN && !kPadN) || (k % TileK && !kPadK))
#endif
        return give_up("Wrong! Arguments not supported! Skipping gemm!");

    for(int i = 0; i < CORNER * CORNER; ++i)
        a[i] = float(1 + i % 7), b[i] = float(1 + i % 5);
    const clock_t start = clock();
    kernel(corner(m), corner(n), corner(k));
    const double milliseconds = 0.01 + 1e3 * double(clock() - start) / CLOCKS_PER_SEC;
#ifdef FAULT_GARBLE
    return puts("\xff\xfe The verifi\x01 {{ \"perf_res"), 0;
#endif
    if(atoi(flags[VERIFY].value) && !verify(count_errors(corner(m), corner(n), corner(k))))
        return give_up("Empty instances");
    report(m, n, k, milliseconds);
    return 0;
}
