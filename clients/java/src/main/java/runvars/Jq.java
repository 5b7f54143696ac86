package runvars;

/** A native value in which each string that is wholly {@code ${ ... }} is a jq program. */
public record Jq(Object document) implements Computed {}
