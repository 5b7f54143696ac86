package main

import (
	"math"
	"slices"
	"time"

	runvars "runvars.example/client"
	pb "runvars.example/client/gen/runvars/v1"
)

type milliseconds int64

func (m milliseconds) duration() time.Duration {
	return time.Duration(m) * time.Millisecond
}

// text is JSON in a string. As a RawJSON it would be decoded with its quotes.
type text string

// raw gives the text as a value for the client, or nil if there is none.
func (t text) raw() any {
	if t == "" {
		return nil
	}
	return runvars.RawJSON(t)
}

// filter is an EventQuery whose operations go by name.
type filter struct {
	runvars.EventQuery

	Operations []string
}

// step has the fields of every kind of step. Those with no tag are one word.
type step struct {
	Op, Execution, Node, Name, Traceparent, Tracestate          string
	Address, Caller, Lifecycle, Reason, Workflow, State, Inside string
	Expression, Field, Cursor, File                             string
	Local, Peek, Fail, Cancel, Delete, Stub, TLS, Decimals      bool
	Secret                                                      bool
	Scope, Names, Path                                          []string
	Value, Env                                                  map[string]string
	Labels                                                      runvars.Labels
	Offset                                                      int64
	Limit                                                       uint64
	Mutations, Steps                                            []step
	Nodes                                                       []*pb.GraphNode
	Edges                                                       []*pb.GraphEdge
	Filter                                                      filter
	Rows                                                        []struct{ Key, JSON string }

	Step                *step
	Callers, Executions int64
	Count               *int64
	Seconds             float64

	StateToken         *string         `json:"state_token"`
	TimeoutMs          milliseconds    `json:"timeout_ms"`
	IdempotencyKey     string          `json:"idempotency_key"`
	FirstWins          bool            `json:"first_wins"`
	MustExist          bool            `json:"must_exist"`
	Data               text            `json:"data_json"`
	Default            text            `json:"default_json"`
	TaskInput          text            `json:"task_input_json"`
	Bindings           map[string]text `json:"bindings_json"`
	TokenFile          string          `json:"token_file"`
	TLSCAFile          string          `json:"tls_ca_file"`
	ClientCertFile     string          `json:"client_cert_file"`
	ClientKeyFile      string          `json:"client_key_file"`
	NameTemplate       string          `json:"name_template"`
	IfRevision         *uint64         `json:"if_revision"`
	LocalOnly          bool            `json:"local_only"`
	IncludeDescendants bool            `json:"include_descendants"`
	AtRevision         *uint64         `json:"at_revision"`
	TTLMs              *milliseconds   `json:"ttl_ms"`
	KeepHistoryMs      *milliseconds   `json:"keep_history_ms"`
	Input              text            `json:"input_json"`
	MustBeNew          bool            `json:"must_be_new"`
	IfState            []string        `json:"if_state"`
	CountFailures      bool            `json:"count_failures"`
	DelayMs            milliseconds    `json:"delay_ms"`
	PerRow             bool            `json:"per_row"`
	Set                text            `json:"set_json"`
	Result             text            `json:"result_json"`
	OutputAs           text            `json:"output_as_json"`
	ExportAs           text            `json:"export_as_json"`
	AfterRevision      *uint64         `json:"after_revision"`
	WithInput          bool            `json:"with_input"`
	FromOldest         bool            `json:"from_oldest"`
	NewExecution       string          `json:"new_execution"`
	BeforeNode         string          `json:"before_node"`
	CheckOnly          bool            `json:"check_only"`
	IncludeSecrets     bool            `json:"include_secrets"`
	NewestFirst        bool            `json:"newest_first"`
	AfterChild         *string         `json:"after_child"`
	MaxVariables       uint32          `json:"max_variables"`
	BeforeRevision     *uint64         `json:"before_revision"`
	MaxChanges         uint32          `json:"max_changes"`
}

// operand is the step's value or count, or else the usual 1.
func (s *step) operand() any {
	if s.Count != nil {
		return *s.Count
	}
	for kind, source := range s.Value {
		switch kind {
		case "template":
			return runvars.Template(source)
		case "text":
			return runvars.Text(source)
		case "expression":
			return runvars.Expression(source)
		case "jq":
			return runvars.Jq{Value: runvars.RawJSON(source)}
		case "native":
			if native, err := runvars.As[any](runvars.RawJSON(source)); err == nil {
				return native
			}
			return math.NaN()
		}
		return runvars.RawJSON(source)
	}
	return 1
}

// when adds an option if it is wanted.
func when[Option any](options []Option, wanted bool, option Option) []Option {
	if wanted {
		return append(options, option)
	}
	return options
}

// widen gives options as those of a call that takes more kinds.
func widen[To, From any](options []From) (widened []To) {
	for _, option := range options {
		widened = append(widened, any(option).(To))
	}
	return widened
}

// callOptions are all but the idempotency key, which load varies.
func (s *step) callOptions() (options []runvars.CallOption) {
	jq := runvars.JqInputs{Input: s.TaskInput.raw(), Env: s.Env, Bindings: map[string]any{}}
	for name, value := range s.Bindings {
		jq.Bindings[name] = value.raw()
	}
	options = when(options, s.TaskInput != "" || len(s.Env)+len(s.Bindings) > 0, runvars.WithJq(jq))
	options = when(options, s.Data != "", runvars.Data(s.Data.raw()))
	options = when(options, s.Reason != "", runvars.Because(s.Reason))
	options = when(options, s.Secret, runvars.Secret())
	options = when(options, s.FirstWins, runvars.FirstWins())
	return when(options, s.MustExist, runvars.MustExist())
}

func (s *step) targetOptions() (options []runvars.TargetOption) {
	if s.IfRevision != nil {
		options = append(options, runvars.IfRevision(*s.IfRevision))
	}
	options = when[runvars.TargetOption](options, s.Path != nil, runvars.Path(s.Path))
	options = when(options, s.NameTemplate != "", runvars.NameIsTemplate())
	return when(options, s.Local, runvars.Local())
}

func (s *step) mutationOptions() []runvars.MutationOption {
	return slices.Clip(slices.Concat(widen[runvars.MutationOption](s.callOptions()), widen[runvars.MutationOption](s.targetOptions())))
}

func (s *step) readOptions() []runvars.ReadOption {
	options := widen[runvars.ReadOption](s.callOptions())
	if s.AtRevision != nil {
		options = append(options, runvars.AtRevision(*s.AtRevision))
	}
	options = when(options, s.Offset != 0 || s.Limit > 0, runvars.Slice(s.Offset, s.Limit))
	options = when[runvars.ReadOption](options, s.Path != nil, runvars.Path(s.Path))
	options = when(options, s.LocalOnly, runvars.LocalOnly())
	options = when(options, s.IncludeDescendants, runvars.IncludeDescendants())
	options = when(options, s.MaxVariables > 0, runvars.MaxVariables(s.MaxVariables))
	if s.AfterChild != nil {
		options = append(options, runvars.AfterChild(*s.AfterChild))
	}
	return when[runvars.ReadOption](options, s.Peek, runvars.Peek())
}

func (s *step) evaluateOptions() []runvars.EvaluateOption {
	return when[runvars.EvaluateOption](widen[runvars.EvaluateOption](s.callOptions()), s.Peek, runvars.Peek())
}

func (s *step) historyOptions() (options []runvars.HistoryOption) {
	if s.BeforeRevision != nil {
		options = append(options, runvars.BeforeRevision(*s.BeforeRevision))
	}
	return append(options, runvars.MaxChanges(s.MaxChanges))
}

func (s *step) lifecycleOptions() []runvars.LifecycleOption {
	options := append(widen[runvars.LifecycleOption](s.callOptions()), runvars.Workflow(s.Workflow), s.Labels)
	if s.TTLMs != nil {
		options = append(options, runvars.TTL(s.TTLMs.duration()))
	}
	if s.KeepHistoryMs != nil {
		options = append(options, runvars.KeepHistory(s.KeepHistoryMs.duration()))
	}
	states := []pb.State{}
	for _, name := range s.IfState {
		states = append(states, pb.State(pb.State_value["STATE_"+name]))
	}
	options = when(options, s.IfState != nil, runvars.IfState(states...))
	options = when(options, s.Input != "", runvars.WorkflowInput(s.Input.raw()))
	return when(options, s.MustBeNew, runvars.MustBeNew())
}

func (s *step) eventQuery() runvars.EventQuery {
	query := s.Filter.EventQuery
	for _, name := range s.Filter.Operations {
		query.Operations = append(query.Operations, pb.Operation(pb.Operation_value["OPERATION_"+name]))
	}
	query.AfterRevision = s.AfterRevision
	return query
}
