// The errands for what outlives an instance: `state` and files.
#ifndef STORAGE_H
#define STORAGE_H

#include <kubehook.h>

kh_outcome remember(const char *note);
kh_outcome swap(const char *note);
kh_outcome copy_file(const char *note);

#endif
