// Go values, templates and expressions as the operands of a request.

package runvars

import (
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	pb "runvars.example/client/gen/runvars/v1"
)

var errNested = errors.New("a Template, Text, Expression or Jq must be a whole operand, not data or a part of a value")

// Template is JSON with `{{ placeholders }}`, or else a bare string, for the sidecar to fill in.
type Template string

// Text is a template whose result is always a string.
type Text string

// Expression is an expression in Jinja's syntax, such as "sum(vars.scores)".
type Expression string

// Jq is a value in which each string that is wholly `${ ... }` is a jq program.
type Jq struct{ Value any }

// MarshalJSON fails, so that a template inside another value is not quietly stored as a string.
func (Template) MarshalJSON() ([]byte, error) { return nil, errNested }

// MarshalJSON fails, as that of [Template] does.
func (Text) MarshalJSON() ([]byte, error) { return nil, errNested }

// MarshalJSON fails, as that of [Template] does.
func (Expression) MarshalJSON() ([]byte, error) { return nil, errNested }

// MarshalJSON fails, as that of [Template] does.
func (Jq) MarshalJSON() ([]byte, error) { return nil, errNested }

func operandOf(value any) (*pb.Operand, error) {
	switch value := value.(type) {
	case Template:
		return &pb.Operand{Source: &pb.Operand_Template{Template: string(value)}}, nil
	case Text:
		return &pb.Operand{Source: &pb.Operand_TextTemplate{TextTemplate: string(value)}}, nil
	case Expression:
		return &pb.Operand{Source: &pb.Operand_Expression{Expression: string(value)}}, nil
	case Jq:
		text, err := encode(value.Value)
		return &pb.Operand{Source: &pb.Operand_JqJson{JqJson: text}}, err
	default:
		text, err := encode(value)
		return &pb.Operand{Source: &pb.Operand_Json{Json: text}}, err
	}
}

// encode gives a value's JSON, or ErrInvalidValue if JSON can't hold it.
func encode(value any) (string, error) {
	switch value := value.(type) {
	case RawJSON:
		if value == "" {
			return "", failure(ErrInvalidValue, nil, "the JSON text is empty")
		}
		return string(value), nil
	case int:
		return strconv.Itoa(value), nil
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", failure(ErrInvalidValue, err, "the value can't be written as JSON: %v", err)
	}
	// This escape is what encoding/json puts in place of bytes that are not UTF-8.
	if strings.Contains(text.String(), `\ufffd`) {
		for leaf := range leaves(value) {
			if leaf.Kind() == reflect.String && !utf8.ValidString(leaf.String()) {
				return "", failure(ErrInvalidValue, nil, "the value has a string that is not UTF-8; pass bytes as []byte")
			}
		}
	}
	return strings.TrimSuffix(text.String(), "\n"), nil
}

// encodeOptional leaves a field out for nil.
func encodeOptional(value any) (string, error) {
	if value == nil {
		return "", nil
	}
	return encode(value)
}
