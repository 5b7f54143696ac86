"""What runs in a child process. Only this package imports MiniJinja and jq, and the sidecar never imports it."""
