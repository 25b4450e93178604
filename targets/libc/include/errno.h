#ifndef ERRNO_H
#define ERRNO_H

extern int errno;

#endif
