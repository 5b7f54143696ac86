"""What runs only in a child process. Only this package imports jq, and the sidecar never imports it."""
