package runvars;

import java.util.List;
import java.util.Optional;
import runvars.v1.RowError;

/**
 * What a variable node did.
 *
 * @param rows the rows that passed, unchanged and in order
 * @param values for each of those rows, the value that it got
 * @param value in once mode the value, unless it failed
 * @param errors the evaluations that failed, each with its row's index in the whole list
 * @param replayed whether all of this is the result of an earlier pass
 * @param overwroteNode the other node whose value this replaced, or empty text
 * @param revision the last revision that it made
 */
public record Definition<R>(
    List<R> rows,
    List<Value> values,
    Optional<Value> value,
    List<RowError> errors,
    boolean replayed,
    String overwroteNode,
    long revision) {}
