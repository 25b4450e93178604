/* The system calls that newlib needs: UART 0 as the console, and a heap. */
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#define UART_DATA (*(volatile uint32_t *)0x40004000)
#define UART_STATE (*(volatile uint32_t *)0x40004004)

enum { TRANSMIT_FULL = 1, RECEIVE_FULL = 2 };

extern char __heap_start[], __heap_end[];

int _write(int file, const char *bytes, int count)
{
    (void)file;
    for (int i = 0; i < count; i++) {
        while (UART_STATE & TRANSMIT_FULL) {
        }
        UART_DATA = (uint8_t)bytes[i];
    }
    return count;
}

int _read(int file, char *bytes, int count)
{
    (void)file, (void)count;
    while (!(UART_STATE & RECEIVE_FULL)) {
    }
    *bytes = (char)UART_DATA;
    return 1;
}

void *_sbrk(ptrdiff_t increment)
{
    static char *top = __heap_start;
    if (increment > __heap_end - top)
        return (void *)-1;
    top += increment;
    return top - increment;
}

int _fstat(int file, struct stat *status)
{
    (void)file;
    status->st_mode = S_IFCHR;
    return 0;
}

int _kill(int process, int signal)
{
    (void)process;
    _exit(128 + signal);
}

int _close(int file)
{
    (void)file;
    return -1;
}

int _lseek(int file, int offset, int whence)
{
    (void)file, (void)offset, (void)whence;
    return -1;
}

int _isatty(int file)
{
    (void)file;
    return 1;
}

int _getpid(void)
{
    return 1;
}

void _fini(void)
{
}
