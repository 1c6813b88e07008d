# Audits Pods and workloads. Requires `config.registries`.
{}
