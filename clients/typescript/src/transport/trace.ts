/** The trace context that calls carry. */
import { context, isSpanContextValid, trace } from "@opentelemetry/api";

/** The caller's active span as W3C headers, if it has one. */
export function activeTrace(): { traceparent: string; tracestate: string } | undefined {
  const span = trace.getSpanContext(context.active());
  if (!span || !isSpanContextValid(span)) return undefined;
  return {
    traceparent: `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}`,
    tracestate: span.traceState?.serialize() ?? "",
  };
}
