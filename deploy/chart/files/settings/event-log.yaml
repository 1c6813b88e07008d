# Prints one line for each change to a ConfigMap.
{}
