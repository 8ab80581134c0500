"""What the HTTP API and the review page share: the server, and the checks on each request."""
