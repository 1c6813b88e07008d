# Audits Pods and workloads by the baseline Pod Security Standard.
{}
