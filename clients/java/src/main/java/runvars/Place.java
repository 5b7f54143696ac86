package runvars;

import runvars.Options.Kind;
import runvars.v1.CallContext;

/** Where a handle's calls come from: an execution, a scope in it and a node. */
record Place(Transport transport, CallContext context, StateToken token) {
  Place inScope(String... segments) {
    CallContext.Builder below = context.toBuilder();
    for (String segment : segments) {
      below.addScope(Unicode.checked(segment, "a scope"));
    }
    return new Place(transport, below.build(), token);
  }

  Place atNode(String node) {
    return new Place(transport, context.toBuilder().setNode(Unicode.checked(node, "the node")).build(), token);
  }

  String id() {
    return context.getExecution();
  }

  Options options(Kind kind, Option[] given) {
    return new Options(kind, given, token.stamp(context.toBuilder()));
  }
}
