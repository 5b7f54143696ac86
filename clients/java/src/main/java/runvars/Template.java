package runvars;

/** JSON with {@code {{ placeholders }}}, or else a bare string. A lone placeholder keeps its type. */
public record Template(String source) implements Computed {}
