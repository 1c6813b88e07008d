# Posts when a Pod crash-loops or a Job fails. Requires `config.url`, or `configFrom.url` and `allow.http`.
{}
