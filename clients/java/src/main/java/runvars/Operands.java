package runvars;

import runvars.v1.Operand;

/** Puts users' values in the form that the sidecar takes. The commonest ones bypass Jackson. */
final class Operands {
  private Operands() {}

  static Operand of(Object value) {
    Operand.Builder operand = Operand.newBuilder();
    if (value instanceof String string) {
      operand.setStringValue(Unicode.checkedValue(string));
    } else if (value instanceof Template template) {
      operand.setTemplate(Unicode.checkedValue(template.source()));
    } else if (value instanceof Text text) {
      operand.setTextTemplate(Unicode.checkedValue(text.source()));
    } else if (value instanceof Expression expression) {
      operand.setExpression(Unicode.checkedValue(expression.source()));
    } else if (value instanceof Jq jq) {
      operand.setJqJson(json(jq.document()));
    } else {
      operand.setJson(json(value));
    }
    return operand.build();
  }

  /** The JSON of a value that is not evaluated. */
  static String json(Object value) {
    if (value == null || value instanceof Integer || value instanceof Long || value instanceof Boolean) {
      return String.valueOf(value);
    }
    String json;
    if (value instanceof RawJson raw) {
      json = raw.json();
    } else if (value instanceof Value stored) {
      json = stored.json();
    } else {
      json = JsonWriter.write(value);
    }
    // In most fields the sidecar would take empty text for a value that was left out.
    if (Unicode.checkedValue(json).isEmpty()) {
      throw RunvarsException.invalidValue("empty text is not JSON");
    }
    return json;
  }

  /** The JSON of a field that is always jq, where the wrapper is optional. */
  static String jq(Object value) {
    return json(value instanceof Jq jq ? jq.document() : value);
  }
}
