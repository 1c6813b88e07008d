# Audits references to ConfigMaps and Services. References to Secrets are skipped.
{}
