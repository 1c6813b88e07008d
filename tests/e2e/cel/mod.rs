//! The cel plugin beside the API server's own ValidatingAdmissionPolicies. Its other cases are in `plugins/cel`.

mod cases;
mod differential;
mod objects;
mod running;
