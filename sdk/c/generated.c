// The generated bindings, out of reach of a project's own warning flags.
#pragma clang diagnostic ignored "-Weverything"
#include "bindings.c"

// They call this to pull in an object file with the WIT, which `kubehook build` adds after linking instead.
void __component_type_object_force_link_bindings(void) {}
