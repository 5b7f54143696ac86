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

  /** Whether a stream failed for good: the sidecar said so, or it is no sidecar, or the token is wrong. */
  static boolean isFinal(Status status, Metadata trailers) {
    if (!hasReason(trailers)) {
      return status.getCode() == Status.Code.UNAUTHENTICATED || status.getCode() == Status.Code.UNIMPLEMENTED;
    }
    ErrorReason reason = reason(status, trailers);
    return reason != ErrorReason.ERROR_REASON_STORE_UNAVAILABLE && reason != ErrorReason.ERROR_REASON_OVERLOADED;
  }

  /** Whether the sidecar itself said why the stream ended. */
  static boolean hasReason(Metadata trailers) {
    return trailers.containsKey(REASON);
  }

  static RunvarsException failure(Status status, Metadata trailers) {
    String message = Connection.describe(status);
    if (status.getCode() == Status.Code.UNIMPLEMENTED) {
      message = "the server is not a runvars sidecar, or is too old for this client: " + message;
    }
    return new RunvarsException(reason(status, trailers), message, metadata(status, trailers));
  }

  private static ErrorReason reason(Status status, Metadata trailers) {
    if (hasReason(trailers)) {
      var known = ErrorReason.getDescriptor().findValueByName(RunvarsException.REASON_PREFIX + trailers.get(REASON));
      return known == null ? ErrorReason.UNRECOGNIZED : ErrorReason.valueOf(known);
    }
    return status.getCode() == Status.Code.UNAUTHENTICATED
        ? ErrorReason.ERROR_REASON_BAD_TOKEN
        : ErrorReason.ERROR_REASON_STORE_UNAVAILABLE;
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
