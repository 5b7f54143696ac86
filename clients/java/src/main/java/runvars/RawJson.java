package runvars;

/** JSON text to store exactly, alone or inside a native value. */
public record RawJson(String json) {}
