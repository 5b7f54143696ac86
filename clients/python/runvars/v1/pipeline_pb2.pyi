from runvars.v1 import diagnosis_pb2 as _diagnosis_pb2
from runvars.v1 import error_pb2 as _error_pb2
from runvars.v1 import evaluation_pb2 as _evaluation_pb2
from runvars.v1 import execution_pb2 as _execution_pb2
from runvars.v1 import history_pb2 as _history_pb2
from runvars.v1 import mutation_pb2 as _mutation_pb2
from runvars.v1 import read_pb2 as _read_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PipelineRequest(_message.Message):
    __slots__ = ("client_id", "calls", "cancelled")
    CLIENT_ID_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    client_id: str
    calls: _containers.RepeatedCompositeFieldContainer[Call]
    cancelled: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, client_id: _Optional[str] = ..., calls: _Optional[_Iterable[_Union[Call, _Mapping]]] = ..., cancelled: _Optional[_Iterable[int]] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ("sequence", "lowest_unanswered", "resent_after_ms", "timeout_ms", "traceparent", "tracestate", "set", "increment", "append", "merge", "delete", "apply", "read", "close_scope", "record_lifecycle", "get_execution", "delete_execution", "evaluate", "define", "check_graph", "run_task", "list_executions", "get_history", "diagnose")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    LOWEST_UNANSWERED_FIELD_NUMBER: _ClassVar[int]
    RESENT_AFTER_MS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    TRACESTATE_FIELD_NUMBER: _ClassVar[int]
    SET_FIELD_NUMBER: _ClassVar[int]
    INCREMENT_FIELD_NUMBER: _ClassVar[int]
    APPEND_FIELD_NUMBER: _ClassVar[int]
    MERGE_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    APPLY_FIELD_NUMBER: _ClassVar[int]
    READ_FIELD_NUMBER: _ClassVar[int]
    CLOSE_SCOPE_FIELD_NUMBER: _ClassVar[int]
    RECORD_LIFECYCLE_FIELD_NUMBER: _ClassVar[int]
    GET_EXECUTION_FIELD_NUMBER: _ClassVar[int]
    DELETE_EXECUTION_FIELD_NUMBER: _ClassVar[int]
    EVALUATE_FIELD_NUMBER: _ClassVar[int]
    DEFINE_FIELD_NUMBER: _ClassVar[int]
    CHECK_GRAPH_FIELD_NUMBER: _ClassVar[int]
    RUN_TASK_FIELD_NUMBER: _ClassVar[int]
    LIST_EXECUTIONS_FIELD_NUMBER: _ClassVar[int]
    GET_HISTORY_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSE_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    lowest_unanswered: int
    resent_after_ms: int
    timeout_ms: int
    traceparent: str
    tracestate: str
    set: _mutation_pb2.SetRequest
    increment: _mutation_pb2.IncrementRequest
    append: _mutation_pb2.AppendRequest
    merge: _mutation_pb2.MergeRequest
    delete: _mutation_pb2.DeleteRequest
    apply: _mutation_pb2.ApplyRequest
    read: _read_pb2.ReadRequest
    close_scope: _mutation_pb2.CloseScopeRequest
    record_lifecycle: _execution_pb2.RecordLifecycleRequest
    get_execution: _execution_pb2.GetExecutionRequest
    delete_execution: _execution_pb2.DeleteExecutionRequest
    evaluate: _evaluation_pb2.EvaluateRequest
    define: _evaluation_pb2.DefineRequest
    check_graph: _evaluation_pb2.CheckGraphRequest
    run_task: _evaluation_pb2.RunTaskRequest
    list_executions: _execution_pb2.ListExecutionsRequest
    get_history: _history_pb2.GetHistoryRequest
    diagnose: _diagnosis_pb2.DiagnoseRequest
    def __init__(self, sequence: _Optional[int] = ..., lowest_unanswered: _Optional[int] = ..., resent_after_ms: _Optional[int] = ..., timeout_ms: _Optional[int] = ..., traceparent: _Optional[str] = ..., tracestate: _Optional[str] = ..., set: _Optional[_Union[_mutation_pb2.SetRequest, _Mapping]] = ..., increment: _Optional[_Union[_mutation_pb2.IncrementRequest, _Mapping]] = ..., append: _Optional[_Union[_mutation_pb2.AppendRequest, _Mapping]] = ..., merge: _Optional[_Union[_mutation_pb2.MergeRequest, _Mapping]] = ..., delete: _Optional[_Union[_mutation_pb2.DeleteRequest, _Mapping]] = ..., apply: _Optional[_Union[_mutation_pb2.ApplyRequest, _Mapping]] = ..., read: _Optional[_Union[_read_pb2.ReadRequest, _Mapping]] = ..., close_scope: _Optional[_Union[_mutation_pb2.CloseScopeRequest, _Mapping]] = ..., record_lifecycle: _Optional[_Union[_execution_pb2.RecordLifecycleRequest, _Mapping]] = ..., get_execution: _Optional[_Union[_execution_pb2.GetExecutionRequest, _Mapping]] = ..., delete_execution: _Optional[_Union[_execution_pb2.DeleteExecutionRequest, _Mapping]] = ..., evaluate: _Optional[_Union[_evaluation_pb2.EvaluateRequest, _Mapping]] = ..., define: _Optional[_Union[_evaluation_pb2.DefineRequest, _Mapping]] = ..., check_graph: _Optional[_Union[_evaluation_pb2.CheckGraphRequest, _Mapping]] = ..., run_task: _Optional[_Union[_evaluation_pb2.RunTaskRequest, _Mapping]] = ..., list_executions: _Optional[_Union[_execution_pb2.ListExecutionsRequest, _Mapping]] = ..., get_history: _Optional[_Union[_history_pb2.GetHistoryRequest, _Mapping]] = ..., diagnose: _Optional[_Union[_diagnosis_pb2.DiagnoseRequest, _Mapping]] = ...) -> None: ...

class PipelineResponse(_message.Message):
    __slots__ = ("replies",)
    REPLIES_FIELD_NUMBER: _ClassVar[int]
    replies: _containers.RepeatedCompositeFieldContainer[Reply]
    def __init__(self, replies: _Optional[_Iterable[_Union[Reply, _Mapping]]] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("sequence", "error", "set", "increment", "append", "merge", "delete", "apply", "read", "close_scope", "record_lifecycle", "get_execution", "delete_execution", "evaluate", "define", "check_graph", "run_task", "list_executions", "get_history", "diagnose")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    SET_FIELD_NUMBER: _ClassVar[int]
    INCREMENT_FIELD_NUMBER: _ClassVar[int]
    APPEND_FIELD_NUMBER: _ClassVar[int]
    MERGE_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    APPLY_FIELD_NUMBER: _ClassVar[int]
    READ_FIELD_NUMBER: _ClassVar[int]
    CLOSE_SCOPE_FIELD_NUMBER: _ClassVar[int]
    RECORD_LIFECYCLE_FIELD_NUMBER: _ClassVar[int]
    GET_EXECUTION_FIELD_NUMBER: _ClassVar[int]
    DELETE_EXECUTION_FIELD_NUMBER: _ClassVar[int]
    EVALUATE_FIELD_NUMBER: _ClassVar[int]
    DEFINE_FIELD_NUMBER: _ClassVar[int]
    CHECK_GRAPH_FIELD_NUMBER: _ClassVar[int]
    RUN_TASK_FIELD_NUMBER: _ClassVar[int]
    LIST_EXECUTIONS_FIELD_NUMBER: _ClassVar[int]
    GET_HISTORY_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSE_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    error: _error_pb2.Error
    set: _mutation_pb2.SetResponse
    increment: _mutation_pb2.IncrementResponse
    append: _mutation_pb2.AppendResponse
    merge: _mutation_pb2.MergeResponse
    delete: _mutation_pb2.DeleteResponse
    apply: _mutation_pb2.ApplyResponse
    read: _read_pb2.ReadResponse
    close_scope: _mutation_pb2.CloseScopeResponse
    record_lifecycle: _execution_pb2.RecordLifecycleResponse
    get_execution: _execution_pb2.GetExecutionResponse
    delete_execution: _execution_pb2.DeleteExecutionResponse
    evaluate: _evaluation_pb2.EvaluateResponse
    define: _evaluation_pb2.DefineResponse
    check_graph: _evaluation_pb2.CheckGraphResponse
    run_task: _evaluation_pb2.RunTaskResponse
    list_executions: _execution_pb2.ListExecutionsResponse
    get_history: _history_pb2.GetHistoryResponse
    diagnose: _diagnosis_pb2.DiagnoseResponse
    def __init__(self, sequence: _Optional[int] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., set: _Optional[_Union[_mutation_pb2.SetResponse, _Mapping]] = ..., increment: _Optional[_Union[_mutation_pb2.IncrementResponse, _Mapping]] = ..., append: _Optional[_Union[_mutation_pb2.AppendResponse, _Mapping]] = ..., merge: _Optional[_Union[_mutation_pb2.MergeResponse, _Mapping]] = ..., delete: _Optional[_Union[_mutation_pb2.DeleteResponse, _Mapping]] = ..., apply: _Optional[_Union[_mutation_pb2.ApplyResponse, _Mapping]] = ..., read: _Optional[_Union[_read_pb2.ReadResponse, _Mapping]] = ..., close_scope: _Optional[_Union[_mutation_pb2.CloseScopeResponse, _Mapping]] = ..., record_lifecycle: _Optional[_Union[_execution_pb2.RecordLifecycleResponse, _Mapping]] = ..., get_execution: _Optional[_Union[_execution_pb2.GetExecutionResponse, _Mapping]] = ..., delete_execution: _Optional[_Union[_execution_pb2.DeleteExecutionResponse, _Mapping]] = ..., evaluate: _Optional[_Union[_evaluation_pb2.EvaluateResponse, _Mapping]] = ..., define: _Optional[_Union[_evaluation_pb2.DefineResponse, _Mapping]] = ..., check_graph: _Optional[_Union[_evaluation_pb2.CheckGraphResponse, _Mapping]] = ..., run_task: _Optional[_Union[_evaluation_pb2.RunTaskResponse, _Mapping]] = ..., list_executions: _Optional[_Union[_execution_pb2.ListExecutionsResponse, _Mapping]] = ..., get_history: _Optional[_Union[_history_pb2.GetHistoryResponse, _Mapping]] = ..., diagnose: _Optional[_Union[_diagnosis_pb2.DiagnoseResponse, _Mapping]] = ...) -> None: ...
