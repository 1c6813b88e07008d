// The generated bindings, out of reach of a project's own warning flags.
#pragma clang diagnostic ignored "-Weverything"

// guarded.c defines these names, and calls the bindings by their new ones.
#define kh_writes_create kh_unguarded_writes_create
#define kh_writes_apply kh_unguarded_writes_apply
#define kh_writes_merge_patch kh_unguarded_writes_merge_patch
#define kh_writes_json_patch kh_unguarded_writes_json_patch
#define kh_writes_delete kh_unguarded_writes_delete
#define kh_writes_record_event kh_unguarded_writes_record_event
#define kh_writes_strategic_merge_patch kh_unguarded_writes_strategic_merge_patch
#define kh_writes_merge_status kh_unguarded_writes_merge_status
#define kh_subresources_create kh_unguarded_subresources_create
#define kh_subresources_update kh_unguarded_subresources_update
#define kh_outbound_send kh_unguarded_outbound_send

#include "bindings.c"

// They call this to pull in an object file with the WIT, which `kubehook build` adds after linking instead.
void __component_type_object_force_link_bindings(void) {}
