package runvars;

/** A template whose result is always a string. */
public record Text(String source) implements Computed {}
