package runvars;

/** The revision that closing a scope made, and whether an earlier call with the same idempotency key made it. */
public record ClosedScope(long revision, boolean replayed) {}
