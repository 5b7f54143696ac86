package runvars;

import runvars.v1.ErrorReason;

/** Keeps half a surrogate pair off the wire, where protobuf would turn it into a question mark. */
final class Unicode {
  private Unicode() {}

  /** Returns text that is part of a request, such as an id or a key. */
  static String checked(String text, String what) {
    return checked(text, what, ErrorReason.ERROR_REASON_INVALID_REQUEST);
  }

  static String checked(String text, String what, ErrorReason reason) {
    if (text == null) {
      throw new RunvarsException(reason, what + " is null");
    }
    int index = 0;
    while (index < text.length()) {
      int point = text.codePointAt(index);
      if (point >= Character.MIN_SURROGATE && point <= Character.MAX_SURROGATE) {
        throw new RunvarsException(reason, what + " has half a surrogate pair at index " + index);
      }
      index += Character.charCount(point);
    }
    return text;
  }

  /** Returns text that is a value or computes one. */
  static String checkedValue(String text) {
    return checked(text, "the value", ErrorReason.ERROR_REASON_INVALID_VALUE);
  }
}
