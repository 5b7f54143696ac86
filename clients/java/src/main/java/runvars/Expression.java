package runvars;

/** An expression in Jinja's syntax, such as {@code sum(vars.scores)}. */
public record Expression(String source) implements Computed {}
