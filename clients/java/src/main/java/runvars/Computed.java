package runvars;

/** A value that the sidecar computes. Anything else is stored as it is, whatever it looks like. */
public sealed interface Computed permits Template, Text, Expression, Jq {}
