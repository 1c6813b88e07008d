# Audits Pods and workloads for the label app.kubernetes.io/name, or for those of `config.labels`.
{}
