package runvars;

import com.google.protobuf.Any;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.rpc.ErrorInfo;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.protobuf.StatusProto;
import java.util.Map;
import runvars.v1.ErrorReason;

/** Reads the way that a gRPC stream ended. */
final class Statuses {
  private static final Metadata.Key<String> REASON =
      Metadata.Key.of("runvars-reason", Metadata.ASCII_STRING_MARSHALLER);

  private Statuses() {}

  /** Whether a new stream may fare better: the sidecar said so, or it said nothing and the connection broke. */
  static boolean mayPass(Status status, Metadata trailers) {
    return status.getCode() != Status.Code.UNIMPLEMENTED && switch (reason(status, trailers)) {
      case ERROR_REASON_STORE_UNAVAILABLE, ERROR_REASON_OVERLOADED -> true;
      default -> false;
    };
  }

  /** Whether a Pipeline stream failed for good: the sidecar said so, or it is no sidecar, or the token is wrong. */
  static boolean isFinal(Status status, Metadata trailers) {
    return trailers.containsKey(REASON)
        ? !mayPass(status, trailers)
        : status.getCode() == Status.Code.UNAUTHENTICATED || status.getCode() == Status.Code.UNIMPLEMENTED;
  }

  static RunvarsException failure(Status status, Metadata trailers) {
    String message = Connection.describe(status);
    if (status.getCode() == Status.Code.UNIMPLEMENTED) {
      message = "the server is not a runvars sidecar, or is too old for this client: " + message;
    }
    return new RunvarsException(reason(status, trailers), message, metadata(status, trailers));
  }

  private static ErrorReason reason(Status status, Metadata trailers) {
    if (trailers.containsKey(REASON)) {
      var known = ErrorReason.getDescriptor().findValueByName(RunvarsException.REASON_PREFIX + trailers.get(REASON));
      return known == null ? ErrorReason.UNRECOGNIZED : ErrorReason.valueOf(known);
    }
    return switch (status.getCode()) {
      case UNAUTHENTICATED -> ErrorReason.ERROR_REASON_BAD_TOKEN;
      case RESOURCE_EXHAUSTED -> ErrorReason.ERROR_REASON_OVERLOADED;
      // A connection that is cut or reset can show as any of these.
      case UNAVAILABLE, CANCELLED, UNKNOWN, INTERNAL -> ErrorReason.ERROR_REASON_STORE_UNAVAILABLE;
      case UNIMPLEMENTED -> ErrorReason.ERROR_REASON_STORE_UNAVAILABLE;
      default -> ErrorReason.ERROR_REASON_INTERNAL;
    };
  }

  private static Map<String, String> metadata(Status status, Metadata trailers) {
    try {
      for (Any detail : StatusProto.fromStatusAndTrailers(status, trailers).getDetailsList()) {
        if (detail.is(ErrorInfo.class)) {
          return detail.unpack(ErrorInfo.class).getMetadataMap();
        }
      }
      return Map.of();
    } catch (InvalidProtocolBufferException | IllegalArgumentException malformed) {
      return Map.of();
    }
  }
}
